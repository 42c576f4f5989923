"""The kernels that the tests of `ptobc.run` share."""


def make_kernel(parameters, body):
    function = f"func.func @kernel({parameters}) attributes {{pto.kernel}} {{\n{body}\nreturn\n}}"
    return f'module attributes {{pto.target_arch = "a5"}} {{\n{function}\n}}'


def make_doubling_kernel(element_type):
    """Each block writes twice its 64 elements of the first argument to those of the second."""
    return make_row_kernel(element_type, "pto.tadd ins(%tile, %tile : !tile, !tile) outs(%tile : !tile)")


def make_row_kernel(element_type, ops=""):
    """Each block loads its 64 elements of the first argument into `%tile`, runs `ops`, and stores to the second."""
    aliases = f"""!pointer = !pto.ptr<{element_type}>
    !view = !pto.tensor_view<?x?x{element_type}>
    !row = !pto.partition_tensor_view<1x64x{element_type}>
    !tile = !pto.tile_buf<vec, 1x64x{element_type}>
    """
    body = f"""%c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c64 = arith.constant 64 : index
    %block = pto.get_block_idx
    %index = arith.index_cast %block : i64 to index
    %x_view = pto.make_tensor_view %x, shape = [%c64, %c64], strides = [%c64, %c1] : !view
    %y_view = pto.make_tensor_view %y, shape = [%c64, %c64], strides = [%c64, %c1] : !view
    %x_row = pto.partition_view %x_view, offsets = [%index, %c0], sizes = [%c1, %c64] : !view -> !row
    %y_row = pto.partition_view %y_view, offsets = [%index, %c0], sizes = [%c1, %c64] : !view -> !row
    %tile = pto.alloc_tile : !tile
    pto.tload ins(%x_row : !row) outs(%tile : !tile)
    {ops}
    pto.tstore ins(%tile : !tile) outs(%y_row : !row)"""
    return aliases + make_kernel("%x: !pointer, %y: !pointer", body)
