"""The numbers of the passes on tensors: algorithms, fusion and layouts."""

from dataclasses import dataclass
from typing import Annotated

from .ranges import Range, Share, Threshold, Weight


@dataclass(frozen=True)
class GraphCosts:
    max_fused_ops: int = 96
    """A body stops growing at this many scalar ops, which bounds the time to compile one kernel."""

    max_inlined_copies: int = 2
    """A user may read its producer in this many parts, as a gated activation reads two halves. Each
    part gets its own copy of the producer's body."""

    max_epilogue_instructions: int = 96
    """A contraction's epilogue is repeated for each vector of its register tile, and again for
    each remainder, so a long one costs more compile time than it saves memory traffic."""

    math_function_instructions: int = 12
    """`exp`, `tanh` and the like become polynomials of about this length."""

    max_index_divisions: int = 12
    """Fusion stops when an index would have more. Each reshape after a transposition doubles the
    number of divisions, so without a limit compile time would grow exponentially."""

    max_row_ops: int = 8
    """So many ops may share a kernel row by row. A softmax has four, and a layer norm three."""

    max_chain_ops: int = 16
    """So many ops may share a kernel band by band. An attention has six, or more with its masks."""

    max_operand_ops: Annotated[int, Range(-1)] = 3
    """A product with few rows applies so many ops to each element of a cache: a conversion, a
    scale and a rounding. With -1 it reads only what is stored."""

    max_mask_ops: int = 12
    """A mask of so few scalar ops is computed anew for each head, and not stored."""

    min_fused_bytes_per_l2: float = 2
    """Layers are fused by tiles if the results between them would fill so many L2 caches."""

    band_rows: int = 48
    """A band is a whole number of register tiles of any usual height. Its rows use each panel often
    enough to pay for fetching it, and a few thousand scores for each still fit in the L2 cache."""

    band_share_of_l2: float = 1 / 2
    """For a patch of the results between the layers of a chain with a sliding window."""

    min_patches: int = 8
    """An image is cut into at least so many, for threads to share. More would have more halo."""

    patch_aspect: int = 8
    """A patch is about so many times as wide as it is high, since each row has a remainder."""

    cached_bytes_per_cycle: int = 16
    """What one core writes to the last cache, or reads from it."""

    key_block: int = 256
    """An online softmax takes about so many keys at a time. A band's scores then stay near the
    first cache, and merging a block's results costs a few percent of computing them."""

    min_key_blocks: float = 2
    """A softmax whose keys are known to fill fewer blocks stays whole, and needs no merge."""

    min_bands: int = 4
    """Threads share a chain by its bands. With fewer, they do better to share each op's columns."""

    max_unfused_rows: int = 12
    """With so few rows, packing an operand, or reading it for each band, does not pay."""

    max_share_to_shrink: Share = 1 / 2
    """A tensor shrinks to the part that is read, if that is at most this share of a dimension. A
    layer that shrinks by less might gain less than a kernel of its own takes to compile."""

    max_merged_products: int = 8
    """So many products that share an input become one. An attention has three."""

    long_row_per_l2: Weight = 1
    """A softmax or a norm whose row fills more L2 caches takes it in blocks. With 0, none does."""

    min_rows_to_share: int = 4
    """Threads share so many rows well as they are. A softmax in blocks computes each exponential
    twice, so its rows must then be as many times longer."""

    row_block: int = 4096
    """The elements of such a block, which stay in the first cache between its two reductions."""

    sum_block: int = 128
    """A product with few results sums so many terms in one task. Those of a head of 64 features
    then fit in the first cache."""

    max_columns_to_split_sum: Threshold = 256
    """Threads can share a wider product by its columns."""

    min_narrow_elements: int = 4096
    """A smaller weight, such as a bias, stays in the cache, and is widened at compile time."""

    max_weight_parts: int = 6
    """A weight is decoded in its kernel from at most so many tensors."""

    min_shared_elements: int = 256
    """A smaller table keeps a copy of its own, whose rows are faster to read."""

    max_concat_parts: int = 16
    """Each element of a concatenation tests every part, so longer ones are joined in rounds."""

    two_level_reduction_elements: int = 1 << 15
    """From this size on, a reduction to one value first reduces each row, so that threads can share
    the work. Below it, the second kernel costs more than the threads gain."""

    min_gain_to_separate: float = 2
    """A pooling goes one dimension at a time if it then has so many times fewer taps. That pays for
    another pass over memory."""

    max_recomputed_ops: int = 3
    """So few plain operations take less time than storing their result and loading it again."""

    strip_columns: int = 256
    """One CPU task of a scatter or a scan takes this many columns: whole vectors of any width, and
    few enough that a wide tensor still makes several tasks."""

    shared_row_elements: int = 1 << 15
    """Threads share one row of a sort, a scan or a compaction if each can get so many elements.
    They have to wait for one another between its phases."""

    max_row_parts: int = 16
    """Such a row has at most so many parts. One thread combines their totals."""

    max_row_tasks: int = 64
    """The rows of a sort or a Fourier transform go to so many tasks, each with working memory."""

    max_rank_sort_elements: int = 128
    """Up to this length, comparing all pairs in vectors beats the passes of a radix sort. On a GPU,
    a thread for each element that compares it with all others beats a block for each row."""

    tile_threads: int = 256
    """A GPU's block that sorts or scans a tile has so many threads, which any device can run."""

    tile_items: Annotated[int, Range(1, 64)] = 8
    """Each takes at most so many elements. A sort's records then fill 32 KiB of local memory."""

    open_row_tile: int = 1024
    """A sort's tile for a symbolic length or k. It is at most two merges off the best one."""

    min_tile_reduction: Annotated[int, Range(2)] = 3
    """A TopK sorts again what its tiles have kept, if that is one element in so many. Otherwise it
    merges them, which only halves their number in each launch."""

    min_group_members: Annotated[int, Range(2)] = 4
    """A GPU's TopK deals a long row into groups, and sorts only their least elements and the best
    groups. With smaller ones, that saves less than the further launches cost."""

    max_group_members: Annotated[int, Range(2, 1024)] = 32
    """One thread loads a group, which up to this size takes less time than a launch."""

    max_serial_elements: Threshold = 32
    """One GPU thread goes through so many elements of a scan, or updates of a scatter, in about the
    time of a launch that would share them."""

    max_strided_columns: Threshold = 4
    """Up to this symbolic width, a GPU scans each column on its own. Its loads then waste most of
    their bytes, but tiles as wide as a warp would leave more of their threads idle."""

    busy_thread_share: Share = 1 / 4
    """With this share of the threads that a GPU can hold, a thread for each column of a scan or a
    scatter keeps the memory busy."""

    stored_table_bytes: int = 16 << 10
    """A table of this size stays in the first cache, where reading it is cheap."""

    computed_table_growth: int = 4
    """A table is computed in the run only if it has this many times the elements of the largest
    constant that it is made from. Otherwise storing it takes hardly more room."""

    min_run_in_callers_layout: int = 32
    """A layer between a model's input and its output keeps their layout if they have contiguous
    runs this long in common. Those fill vectors, and save a copy on each side."""

    min_taps_to_pad: int = 16
    """A window of so many taps reads each element often enough to pay for a padded copy."""

    streamed_bytes_per_cycle: int = 4
    """What one core gets from memory, where a convolution's weights come from."""

    transform_cycles_per_vector: int = 9
    """The time for Winograd to transform one vector, with its way to a distant cache and back."""

    unhidden_share: float = 1 / 4
    """Arithmetic and memory traffic overlap, but this share of the shorter one still adds time."""

    # Decision trees.

    tree_walks: int = 8
    """About so many go side by side. Each holds its node in a register, of which x86 has 16."""

    tree_steps: int = 3
    """Between two looks whether all walks are at leaves. A look costs about a third of a step."""

    forest_rows: int = 256
    """A task takes so many rows through a few trees at a time, so that both stay in the cache."""

    pairs_speedup: float = 1.5
    """Products of 16-bit pairs beat floats by about a third, and read half as many bytes."""
