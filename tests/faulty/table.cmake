# Every faulty library, and how warpcheck must catch it. The launcher of the same name says what
# is wrong and what triggers it.
#
#   fault(NAME OPERATOR PROPERTY [SIZES size=N...] [PARTNERS operator...] [GPU_TOO])
#
# SIZES are those of the shrunk case, as far as the fault determines them. PARTNERS are correct
# operators that the property needs beside the faulty one.

# ---- Sizes ----
fault(drops_last_element          row_sum           reference SIZES rows=1 cols=33 GPU_TOO)
fault(offset_goes_negative        backtest_pnl      limits GPU_TOO)
fault(scratch_offset_overflows    scan_bwd          limits GPU_TOO)
fault(unsigned_offset_wraps       relu_squared      limits GPU_TOO)
fault(length_in_int               adamw_step        limits GPU_TOO)
fault(size_in_grid_y              gated_rms_norm    limits SIZES rows=1 groups=65536 GPU_TOO)
fault(tiles_in_grid_y             row_sum           limits SIZES rows=524281 cols=1)
fault(shared_memory_outgrown      row_sum_squares   limits SIZES rows=1 cols=12289 GPU_TOO)
fault(empty_grid                  relu_squared      limits SIZES count=0)
fault(empty_input_decays          rms_ema           limits SIZES rows=0 cols=0)
fault(writes_before_rejecting     grad_norm         limits)
fault(declines_core_size          scan_fwd          reference SIZES steps=96)

# ---- Memory ----
fault(reads_past_end              row_sum           memory SIZES rows=1 cols=1 GPU_TOO)
fault(last_chunk_overreads        row_sum_squares   memory SIZES rows=1 cols=1 GPU_TOO)
fault(snapshot_unwritten          mamba2_verify     memory SIZES rows=9 slots=9 heads=1 groups=1)
fault(masked_rows_unwritten       head_bwd          memory SIZES batch=1 in_dim=1)
fault(accumulates_into_output     scan_bwd          memory SIZES n=1 steps=1 hidden=1 state=1)
fault(scratch_never_cleared       grad_norm         memory SIZES count=1)
fault(gradient_written_to_x       trunk_bwd         memory SIZES batch=1 in_dim=1 GPU_TOO)
fault(width_used_as_stride        gated_rms_norm    memory SIZES rows=2 width=1 gate_stride=2)
fault(barrier_in_branch           row_sum           memory)
fault(shared_memory_race          row_sum           memory SIZES rows=2)
fault(alignment_assumed           relu_squared      alignment SIZES count=2 GPU_TOO)
fault(null_counter_written        clipped_adam_step reference SIZES count=1)
fault(overwrites_needed_input     mamba2_verify     aliasing SIZES rows=1 slots=1 heads=1)
fault(minus_one_hits_last_slot    mamba2_verify     aliasing SIZES rows=1 slots=2 heads=1)

# ---- Launchers and streams ----
fault(endless_loop                row_sum           reference SIZES rows=1 cols=3 GPU_TOO)
fault(launcher_aborts             row_sum           reference SIZES rows=1 cols=65 GPU_TOO)
fault(launcher_synchronises       row_sum_squares   stream SIZES rows=1 cols=129)
fault(launcher_allocates          grad_norm         stream SIZES count=1001)
fault(launcher_reads_device       adamw_step_device stream SIZES count=0)
fault(clears_on_default_stream    grad_norm         stream SIZES count=1 GPU_TOO)
fault(graph_freezes_step          adamw_step_device relation SIZES count=1
      PARTNERS adamw_step step_increment GPU_TOO)

# ---- Order and repeatability ----
fault(ties_to_higher_id           moe_route         ordering SIZES rows=1 experts=2 topk=1 GPU_TOO)
fault(nan_key_wins                moe_route         ordering SIZES rows=1 experts=2 topk=1)
fault(nan_wins_every_round        moe_route         ordering SIZES rows=1 experts=2 topk=2)
fault(order_follows_alignment     moe_route         invariance)
fault(readout_order_follows_rows  mamba2_verify     invariance SIZES heads=1)
fault(float_atomics               axis_sum          determinism)

# ---- Gradients ----
fault(gradient_uses_next_state    scan_seq_bwd      gradient SIZES n=1 steps=1 hidden=1 state=1
      PARTNERS scan_seq_fwd)
fault(upstream_read_once          scan_seq_bwd      gradient SIZES n=1 steps=2 hidden=1 state=1
      PARTNERS scan_seq_fwd)
fault(short_chunk_loses_carry     scan_seq_bwd      relation SIZES n=1 steps=33 hidden=1 state=1
      PARTNERS scan_bwd scan_fwd scan_seq_fwd)
fault(first_layer_elu_slope       trunk_bwd         gradient SIZES batch=1 PARTNERS trunk_fwd)

# ---- Precision ----
fault(tf32_operands               trunk_fwd         reference SIZES batch=1)
fault(half_accumulator            axis_sum          reference SIZES outer=1 axis=1 inner=1)
fault(squares_in_half             gated_rms_norm    reference SIZES rows=1)
fault(bf16_truncation             gated_rms_norm    reference SIZES rows=1)
fault(misplaced_epsilon           adamw_step        reference SIZES count=1)
fault(sigmoid_through_tanh        scan_fwd          reference SIZES n=1 hidden=1)

# ---- Rare values ----
fault(decay_overflows             mamba2_verify     special_values)
fault(sigmoid_overflows           scan_step         special_values SIZES n=1 hidden=1 state=1)
fault(softmax_peak_starts_at_zero head_fwd          special_values SIZES batch=1 classes=1)
fault(masks_by_multiplying        head_loss         special_values SIZES batch=2 classes=1)
fault(relu_keeps_nan              relu_squared      special_values SIZES count=1)
fault(integer_sum_saturates       row_sum_i32       reference SIZES rows=1 cols=2)
fault(step_saturates              step_increment    reference)
fault(trades_at_threshold         backtest_pnl      reference SIZES samples=1 sweeps=1)
fault(horizon_rounds_half_up      sign_label        reference SIZES count=1)
fault(absent_slot_wraps           horizon_update    reference SIZES variance_slot=-1)
fault(sticky_flag_cleared         clipped_adam_step reference SIZES count=0)
fault(groups_interleaved          mamba2_verify     reference SIZES rows=1 heads=4 groups=2)

# Libraries that cannot be checked on emu: unusable(NAME STATUS PATTERN). The one line on stderr
# must match PATTERN.
unusable(no_symbols      2 "wc_")
unusable(no_ptx          3 "PTX.*(-gencode|-arch)")
unusable(static_runtime  3 "-cudart[ =]shared")
unusable(cluster_barrier 3 "barrier\\.cluster")
unusable(cuda_array      3 "cudaMallocArray")
