"""The numbers of the rules that choose schedules."""

from dataclasses import dataclass
from typing import Annotated

from .ranges import Copies, Range, Share, Threshold, Weight


@dataclass(frozen=True)
class SchedulingCosts:
    # Sharing a kernel between a CPU's threads.

    min_parallel_work: Threshold = 8192
    """Below about this many vector instructions, sharing a kernel costs more than it saves."""

    parallel_tasks: int = 96
    """Threads share work evenly when it comes in about this many tasks."""

    task_elements: int = 2048
    """A long contiguous axis is cut into tasks of this size, which outweigh their dispatch."""

    math_op_cost: Threshold = 12
    """An op such as `math.exp` becomes a polynomial of about this many operations."""

    contraction_ops_per_instruction: float = 2
    """A register tile does a contraction's scalar ops in fewer instructions, as it shares loads."""

    transform_ops_per_instruction: float = 8
    """A transform's body spells out each output, but the outputs share most of that work."""

    # A contraction's register tile.

    max_tile_rows: Copies = 8
    """Each row may need a general register for its address."""

    max_tile_vectors: Copies = 8
    """This many sums already keep two multiply-add ports with a latency of four cycles busy."""

    max_ops_to_widen: Threshold = 5
    """A load and a conversion, as of bfloat16. More ops decode a weight, and hold parameters."""

    vector_load_cycles: Weight = 0.25
    """Between tiles that keep the ports equally busy, the one that loads less wins."""

    broadcast_load_cycles: Weight = 0.05
    """Less than for a vector, since one cache line holds the elements of many iterations."""

    uneven_tile_penalty: Weight = 0.03
    """A tile that leaves a narrower one at the end of each row doubles the code to compile, so it
    has to be faster by this share."""

    cut_blocks_penalty: Weight = 0.25
    """For a panel that cuts across the columns of a scale, which must then be stored several times.
    It outweighs the differences between good tiles, but does not bring in a poor one."""

    reduction_unroll: Copies = 4
    """It is enough to hide the loop's counter, and more would only take longer to compile."""

    min_sums_to_stay_rolled: Threshold = 20
    """A register tile of so many vectors hides the counter by itself, and is not unrolled."""

    min_unrolled_iterations: int = 8
    """A reduction's loop is unrolled by less if it would have fewer iterations left than this."""

    max_fully_unrolled_extent: Annotated[int, Range(0, 64)] = 11
    """A loop as short as this, such as one over a row of a filter, is not worth its counter."""

    min_work_to_divide: Threshold = 128
    """So many multiply-adds for each row of a tile hide the divisions that find the row."""

    symbol_division_factor: Weight = 8
    """A division by a number is a multiplication. One by a symbol takes so many times as long."""

    min_run_tiles: Threshold = 4
    """A run of rows should fill this many tiles, since the last of them is partly empty."""

    few_rows: Threshold = 2
    """Up to so many rows, a wide tile that takes them one by one beats a tall tile."""

    max_versioned_rows: Threshold = 1024
    """A contraction that is estimated to have more rows gets no version for a few."""

    # A product with few rows, whose vectors run along its sum.

    max_rows_for_dots: Threshold = 16
    """More rows pay for a transposed copy of the other operand, and then need no sum of lanes."""

    min_columns_for_dots: Threshold = 64
    """With fewer, the other operand is as small as the rows are, and copying it costs little."""

    dot_tile_side: Copies = 4
    """So many rows and columns share their loads. Each result ends in a sum of lanes."""

    columns_in_dot_task: Annotated[int, Range(64)] = 128
    """They stay in the first cache while the rows pass, if each is as long as a head."""

    # Which operand of a contraction gives the vectors.

    packing_cost_per_lane: Weight = 2
    """A panel that is strided or masked is packed lane by lane, with a load and a store each."""

    dense_panel_saving: Share = 0.5
    """A panel that is read from end to end needs no copy, so its loads cost this much less."""

    min_rows_to_pack: Threshold = 3
    """With fewer rows, copying a panel costs as much as using it."""

    min_rows_to_decode: Threshold = 13
    """With more rows than two register tiles have, narrow weights are decoded once, to a buffer."""

    rows_for_each_decoding: Annotated[int, Range(32)] = 384
    """A block of so many rows decodes the weights anew, which then takes under a hundredth."""

    # A contraction's blocks for the caches.

    many_row_tiles: Threshold = 12
    """From this many register tiles down, a panel is reused enough to keep it in the L2 cache."""

    many_panels: Threshold = 24
    """So many panels can be shared between threads, or copied in groups, with enough left over."""

    min_block_row_tiles: int = 8
    """A block is at least this many register tiles high, to pay for fetching each panel."""

    streamed_rows_per_l2: float = 8
    """Rows stream well from the last cache, so a block of them may be this many L2 caches."""

    rows_share_of_l2: Share = 1 / 2
    """The rows that meet a copied panel. They should be near, to make the most of the copy."""

    panels_per_copy: int = 4
    """Neighbouring panels are copied together, so that the copy reads longer runs."""

    max_depth_bound_by_stores: Threshold = 32
    """With so few terms in a sum, writing the results takes longer than computing them."""

    panels_per_run: int = 16
    """Such a product writes so many panels of a row at a time, which is most of a page."""

    copy_share_of_l2: Share = 1 / 6
    """The most that such a copy may take. The rest holds the rows and the results."""

    unblocked_weight_share_of_l2: Share = 1 / 2
    """If all panels fit in this, they stay in the cache with no blocking."""

    weight_share_of_l2: Share = 3 / 8
    """One block of panels. The rest holds rows of the input and the results."""

    min_block_panels: int = 3
    """With fewer panels in a block, the result is written in runs too short to gain by."""

    max_rows_to_prefetch: Threshold = 1000
    """With more rows, waiting for a panel is a small part of the time spent on it."""

    # Vectors in the other kernels of a CPU.

    gather_cost_per_lane: Weight = 1.5
    """A load that is not contiguous reads each lane by itself, and puts it into the vector."""

    scatter_cost_per_lane: Weight = 2
    """A store that is not contiguous takes each lane out of the vector, and then writes it."""

    scalar_iteration_cost: Weight = 2
    """Without vectors, each element pays for a loop's counter and its branch."""

    transposed_lines: int = 4
    """One task of a transposition writes so many cache lines of each row, for the prefetcher."""

    partial_sums: Copies = 4
    """So many independent sums hide the latency of an addition."""

    polynomial_vectors: Copies = 2
    """Each step of a polynomial waits for the last, so this many go through it side by side."""

    row_vectors: Copies = 2
    """Where vectors run across rows, each copy repeats all ops of the kernel, so there are few."""

    window_share_of_registers: Share = 1 / 2
    """For the sums of neighbouring windows. The rest hold the loads that they share."""

    window_spare_registers: Threshold = 4
    """Where a row of pixels stays in registers: for its two outer pixels, and for two weights."""

    max_symbolic_windows: Copies = 8
    """Along a symbolic extent, windows that fill no group go one by one, so groups are small."""

    max_unrolled_taps: Annotated[int, Range(0, 128)] = 25
    """It covers a 5 x 5 window. The code for a larger one costs more than its loops do."""

    # A GPU's blocks and threads.

    block_threads: int = 256
    """Enough to share tiles in local memory, and few enough for several blocks to a unit."""

    busy_threads: Threshold = 512
    """So many threads keep one compute unit busy while some of them wait for memory."""

    thread_tile: Annotated[int, Range(1, 8, powers_of_two=True)] = 4
    """The width of a thread's share of a contraction. Each of its rows is one vector."""

    max_thread_rows: Annotated[int, Range(1, 8, powers_of_two=True)] = 8
    """A taller tile does more arithmetic for each load, but leaves fewer threads."""

    max_threads_across: Annotated[int, Range(1, 32)] = 16
    """Of a contraction's block. It makes the block square, which reuses both operands most."""

    local_depth: Annotated[int, Range(1, 64)] = 16
    """How much of a reduction is in local memory at a time. More saves barriers but takes room."""

    # The model of a GPU's time. These are rough figures for an A100, not measured with Stair.

    cycles_per_nanosecond: float = 1.4

    schedulers: int = 4
    """So many of a compute unit's warps can each start an instruction in one cycle."""

    warps_to_hide_latency: int = 2
    """With fewer warps than this, a scheduler waits for the results of their instructions."""

    local_load_cycles: int = 4
    """A vector from local memory takes as long as so many multiply-adds."""

    matrix_instruction_cycles: int = 8
    """An A100 does 1,024 multiply-adds of f16 in a cycle, so each of its four schedulers takes so
    long for the 2,048 of one instruction."""

    packing_cycles: int = 24
    """For one vector: its address, its mask, its load and its stores to local memory."""

    memory_latency_cycles: int = 500

    cache_speedup: float = 3
    """Tiles mostly come from the second-level cache, which is so much faster than memory."""

    launch_cycles: int = 4000
    """What one more kernel adds to a run that is replayed as a graph."""

    # Splitting a reduction between a GPU's blocks.

    max_product_splits: Annotated[int, Range(1, 64)] = 16
    """Each writes the whole result once more. There are more only if the device is still idle."""

    min_split_gain: float = 1.2
    """The model is too rough to be trusted with less, and the pieces take memory."""

    min_elements_per_block: int = 4096
    """A block's share of a plain reduction gives each of its threads a few vectors."""

    min_reduction_splits: int = 4
    """Fewer save less time than the second launch takes."""

    blocks_per_unit: int = 4
    """So many blocks of a plain reduction keep enough loads in flight to use all bandwidth."""

    # A GPU's reductions and windows.

    min_elements_per_thread: int = 4
    """Threads that share a reduction each need a few elements, to pay for combining the results."""

    tree_factor: int = 2
    """Without shuffles they need so many times more. With 1, llvmpipe takes a fifth longer for a
    norm."""

    max_elements_per_thread: int = 32
    """With more in a row, a second subgroup is worth the barrier that it brings."""

    min_shuffled_terms: int = 8
    """A shorter row lies within a sector, so a thread for each row reads nothing in vain."""

    row_block_threads: int = 128
    """A block of short rows. Half as many would meet a compute unit's limit on blocks."""

    rows_share_of_local_memory: Share = 1 / 2
    """For what a block's rows keep between their ops. The rest holds partial results."""

    threads_per_band_row: Annotated[int, Range(1, 32, powers_of_two=True)] = 8
    """They share a row of an attention's scores. With a vector each, they read every bank once."""

    windows_per_thread: Copies = 2
    """Neighbouring windows share loads, but each one more leaves fewer threads."""
