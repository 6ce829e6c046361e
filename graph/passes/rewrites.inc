// The local rewrites, in the order they run. Each line names a function
// `void Name(Rewriter&)` and says what it does, for `sluice inspect`.
// For example: SLUICE_REWRITE(FuseSquares, "fuse squares")
