// Each line names the function `void AddNameKernels(KernelRegistry&)` of one
// file, after its family and its stem.

// control/
SLUICE_KERNELS(ControlAssertion)
SLUICE_KERNELS(ControlCustom)

// array/
SLUICE_KERNELS(ArrayAppend)
SLUICE_KERNELS(ArrayDiagonals)
SLUICE_KERNELS(ArrayIndexing)
SLUICE_KERNELS(ArrayJoin)
SLUICE_KERNELS(ArrayMake)
SLUICE_KERNELS(ArrayPad)
SLUICE_KERNELS(ArrayRearrange)
SLUICE_KERNELS(ArraySearch)

// math/
SLUICE_KERNELS(MathElementwise)
SLUICE_KERNELS(MathElementwiseCast)
SLUICE_KERNELS(MathElementwiseChain)
SLUICE_KERNELS(MathElementwiseSelect)
SLUICE_KERNELS(MathNormalize)
SLUICE_KERNELS(MathReduce)
SLUICE_KERNELS(MathReduceAccumulate)
SLUICE_KERNELS(MathReduceOrder)

// linalg/
SLUICE_KERNELS(LinalgAttention)
SLUICE_KERNELS(LinalgAttentionCache)
SLUICE_KERNELS(LinalgDeterminant)
SLUICE_KERNELS(LinalgGroupedMatMul)
SLUICE_KERNELS(LinalgLinearAttention)
SLUICE_KERNELS(LinalgMatMul)
SLUICE_KERNELS(LinalgRecurrent)
SLUICE_KERNELS(LinalgRotate)
SLUICE_KERNELS(LinalgSupportVectors)
SLUICE_KERNELS(LinalgSolve)

// conv/
SLUICE_KERNELS(Conv)
SLUICE_KERNELS(ConvTranspose)
SLUICE_KERNELS(ConvPool)

// quantized/
SLUICE_KERNELS(QuantizedCodes)
SLUICE_KERNELS(QuantizedGguf)
SLUICE_KERNELS(QuantizedIntegerProducts)
SLUICE_KERNELS(QuantizedNarrow)
SLUICE_KERNELS(QuantizedQuantize)

// state/
SLUICE_KERNELS(StateContainers)
SLUICE_KERNELS(StateList)
SLUICE_KERNELS(StateTable)
SLUICE_KERNELS(StateVariable)

// sparse/
SLUICE_KERNELS(SparseBeamSearch)
SLUICE_KERNELS(SparseRagged)
SLUICE_KERNELS(Sparse)

// text/
SLUICE_KERNELS(TextEncodings)
SLUICE_KERNELS(TextExample)
SLUICE_KERNELS(TextFeatures)
SLUICE_KERNELS(TextStrings)
SLUICE_KERNELS(TextTokens)

// random/
SLUICE_KERNELS(Random)

// image/
SLUICE_KERNELS(ImageColor)
SLUICE_KERNELS(ImageDecode)
SLUICE_KERNELS(ImageProject)
SLUICE_KERNELS(ImageResize)
SLUICE_KERNELS(ImageSample)
SLUICE_KERNELS(ImageSuppression)

// signal/
SLUICE_KERNELS(SignalAudio)
SLUICE_KERNELS(SignalTransforms)

// trees/
SLUICE_KERNELS(TreesForest)
