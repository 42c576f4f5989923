//! An undo journal: the earlier contents of each page of a buffer that has been written.

use std::ops::Range;

const PAGE_BYTES: usize = 4096;
static ZERO_PAGE: [u8; PAGE_BYTES] = [0; PAGE_BYTES];

#[derive(Clone, Default)]
enum SavedPage {
    #[default]
    Absent,
    Zero,
    Bytes(Box<[u8]>),
}

impl SavedPage {
    fn new(bytes: &[u8]) -> Self {
        if *bytes == ZERO_PAGE[..bytes.len()] { Self::Zero } else { Self::Bytes(bytes.into()) }
    }
}

#[derive(Default)]
pub struct Journal {
    pages: Vec<SavedPage>,
}

impl Journal {
    /// Called before `bytes` of `contents` are written.
    #[inline]
    pub fn save_pages(&mut self, contents: &[u8], bytes: &Range<usize>) {
        let pages = bytes.start / PAGE_BYTES..bytes.end.div_ceil(PAGE_BYTES);
        if self.pages.len() < pages.end {
            self.pages.resize(pages.end, SavedPage::Absent);
        }
        for index in pages {
            if let SavedPage::Absent = self.pages[index] {
                self.pages[index] = SavedPage::new(&contents[get_page_range(index, contents.len())]);
            }
        }
    }

    /// The saved contents of the page `index`, of a buffer of `byte_count` bytes.
    fn get_page(&self, index: usize, byte_count: usize) -> Option<&[u8]> {
        match self.pages.get(index)? {
            SavedPage::Absent => None,
            SavedPage::Zero => Some(&ZERO_PAGE[..get_page_range(index, byte_count).len()]),
            SavedPage::Bytes(bytes) => Some(bytes),
        }
    }

    /// Writes the saved pages to `contents`. `undo` receives what they replace.
    pub fn restore_pages(&self, contents: &mut [u8], mut undo: Option<&mut Self>) {
        for index in 0..self.pages.len() {
            if let Some(page) = self.get_page(index, contents.len()) {
                let bytes = get_page_range(index, contents.len());
                if let Some(undo) = &mut undo {
                    undo.save_pages(contents, &bytes);
                }
                contents[bytes].copy_from_slice(page);
            }
        }
    }

    /// The first run of bytes in which `contents` differ from the saved pages. A page in `overrides` takes precedence.
    pub fn find_difference(&self, contents: &[u8], overrides: &Self) -> Option<Range<usize>> {
        let byte_count = contents.len();
        let get_expected = |index| overrides.get_page(index, byte_count).or_else(|| self.get_page(index, byte_count));
        let is_changed = |&index: &usize| {
            get_expected(index).is_some_and(|page| *page != contents[get_page_range(index, byte_count)])
        };
        let first_page = (0..self.pages.len().max(overrides.pages.len())).find(is_changed)?;
        let is_different =
            |byte: usize| get_expected(byte / PAGE_BYTES).is_some_and(|page| page[byte % PAGE_BYTES] != contents[byte]);
        let start = get_page_range(first_page, byte_count).find(|&byte| is_different(byte))?;
        let page_end = get_page_range(first_page, byte_count).end;
        Some(start..(start..page_end).find(|&byte| !is_different(byte)).unwrap_or(page_end))
    }
}

fn get_page_range(index: usize, byte_count: usize) -> Range<usize> {
    index * PAGE_BYTES..byte_count.min((index + 1) * PAGE_BYTES)
}
