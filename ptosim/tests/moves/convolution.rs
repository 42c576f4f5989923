//! Convolutions through `pto.timg2col`.

use crate::kernel::*;

const HEIGHT: usize = 6;
const WIDTH: usize = 7;
const CHANNEL_COUNT: usize = 20;
/// With a 3x2 filter, strides of 1 and 2, and one padding pixel on each side but the right.
const OUTPUT_WIDTH: usize = 4;
const PAD_VALUE: f64 = 2.0;

fn get_pixel(channel: usize, row: usize, column: usize) -> f64 {
    if channel < CHANNEL_COUNT { get_small_value(channel, row * WIDTH + column) } else { 0.0 }
}

fn get_weight(output: usize, channel: usize, position: usize) -> f64 {
    get_small_value(output * 6 + position, channel + 2)
}

fn convolve(window: usize, output: usize) -> f64 {
    let terms = tabulate([CHANNEL_COUNT, 6], |channel, position| {
        let row = (window / OUTPUT_WIDTH + position / 2).wrapping_sub(1);
        let column = (window % OUTPUT_WIDTH * 2 + position % 2).wrapping_sub(1);
        get_weight(output, channel, position)
            * if row < HEIGHT && column < WIDTH { get_pixel(channel, row, column) } else { PAD_VALUE }
    });
    terms.iter().sum()
}

fn make_kernel(layout: &str, settings: &str, mode: &str) -> Kernel {
    let mut kernel = Kernel::default();
    kernel.add_alias("features", "!pto.conv_tile_buf<mat, 1x2x6x7x16xf16, layout=#pto.conv_layout<nc1hwc0>>");
    kernel.add_alias("filters", "!pto.conv_tile_buf<mat, 12x1x16x16xf16, layout=#pto.conv_layout<fractal_z>>");
    kernel.add_text(
        "%features = pto.alloc_tile {config = #pto.conv_tile_config<fmap_h=6, fmap_w=7, pad_list=1x0x1x1, filter_h=3, filter_w=2, stride_w=2, pad_value=2.0 : f32, channel_size=32>} : !features
         %filters = pto.alloc_tile : !filters",
    );
    let pixel_count = HEIGHT * WIDTH;
    let get_value = |channel, pixel| get_pixel(channel, pixel / WIDTH, pixel % WIDTH);
    let (values, sizes): (_, &[_]) = match layout {
        "nhwc" => (
            tabulate([pixel_count, CHANNEL_COUNT], |pixel, channel| get_value(channel, pixel)),
            &[1, HEIGHT, WIDTH, CHANNEL_COUNT],
        ),
        "nchw" => (tabulate([CHANNEL_COUNT, pixel_count], get_value), &[1, CHANNEL_COUNT, HEIGHT, WIDTH]),
        _ => (
            tabulate([2 * pixel_count, 16], |line, lane| get_value(line / pixel_count * 16 + lane, line % pixel_count)),
            &[1, 2, HEIGHT, WIDTH, 16],
        ),
    };
    let image = kernel.add_buffer("f16", &values);
    let view = kernel.add_dense_view(image, sizes, &format!("#pto.conv_layout<{layout}>"));
    kernel.add_op("tload", &[&view], "features", "");
    let weights = tabulate([16 * CHANNEL_COUNT, 6], |line, position| {
        get_weight(line / CHANNEL_COUNT, line % CHANNEL_COUNT, position)
    });
    let weights = kernel.add_buffer("f16", &weights);
    let view = kernel.add_dense_view(weights, &[16, CHANNEL_COUNT, 3, 2], "#pto.conv_layout<nchw>");
    kernel.add_op("tload", &[&view], "filters", "");
    kernel.add_tile("left", "left", [32, 96], "f16", &format!(", valid=19x96{NZ}"));
    kernel.add_tile("right", "right", [96, 16], "f16", ZN);
    kernel.add_tile("sums", "acc", [32, 16], "f32", &format!(", valid=19x16{ACC}"));
    kernel.add_text(settings);
    for (first_column, op, sources) in
        [("%c0", "tmatmul", &["left", "right"][..]), ("%c96", "tmatmul.acc", &["sums", "left", "right"])]
    {
        kernel.add_text(&format!(
            "pto.timg2col %left, %features, pos_m = %c5, pos_k = {first_column} {mode} : !left, !features"
        ));
        kernel.add_op("textract", &["filters", first_column, "%c0"], "right", "");
        kernel.add_op(op, sources, "sums", "");
    }
    kernel
}

#[test]
fn unfolded_windows_times_weights_give_the_convolution() {
    let settings = ["fmatrix", "img2col_padding", "img2col_rpt"]
        .map(|name| format!("pto.set_{name} %features : !features\n"))
        .concat();
    let automatic = "{fmatrixMode = #pto.fmatrix_mode<b_auto>}";
    for (layout, settings, mode) in [("nhwc", &*settings, ""), ("nchw", "", automatic), ("nc1hwc0", "", automatic)] {
        let mut kernel = make_kernel(layout, settings, mode);
        let output = kernel.store_matrix("sums", "f32", [19, 16]);
        kernel.assert_outputs(TILE_STAGE, &[(output, tabulate([19, 16], |row, output| convolve(row + 5, output)))]);
    }
}

#[test]
fn a_manual_mode_needs_its_settings() {
    make_kernel("nhwc", "pto.set_fmatrix %features : !features", "").assert_error("it needs a preceding");
}
