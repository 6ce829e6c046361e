// The local rewrites, in the order they run. Each line names a function
// `void Name(Rewriter&)` and says what it does, for `sluice inspect`.
// For example: SLUICE_REWRITE(FuseSquares, "fuse squares")
SLUICE_REWRITE(SinkTransposes, "sink transposes")
SLUICE_REWRITE(SimplifyViews, "simplify views")
SLUICE_REWRITE(ComputeInIntegers, "compute in integers")
SLUICE_REWRITE(FuseActivations, "fuse activations")
SLUICE_REWRITE(FuseLayerNorms, "fuse layer normalisation")
// Products come late, to find the layouts and activations made above.
SLUICE_REWRITE(FuseConvDilation, "turn SpaceToBatch into dilation")
SLUICE_REWRITE(FuseConvPadding, "fuse padding into convolutions")
SLUICE_REWRITE(FuseMatMulTransposes, "fuse transposes into products")
SLUICE_REWRITE(FuseAttention, "fuse attention")
SLUICE_REWRITE(KeepWeightsNarrow, "keep weights narrow")
SLUICE_REWRITE(FuseEpilogues, "fuse epilogues")
SLUICE_REWRITE(AppendInPlace, "append in place")
// Last, since no other pass sees into a chain.
SLUICE_REWRITE(FuseConvChains, "fuse chains of convolutions")
SLUICE_REWRITE(FuseElementwise, "fuse element-wise chains")
