// Each line names the function `void AddNameLowerings(OpTable&)` of one file
// in its family's folder.

// control
SLUICE_ONNX_FAMILY(ControlFlow)

// array
SLUICE_ONNX_FAMILY(Array)
SLUICE_ONNX_FAMILY(Indexing)

// math
SLUICE_ONNX_FAMILY(Biased)
SLUICE_ONNX_FAMILY(Elementwise)
SLUICE_ONNX_FAMILY(Loss)
SLUICE_ONNX_FAMILY(Normalize)
SLUICE_ONNX_FAMILY(Reduce)

// linalg
SLUICE_ONNX_FAMILY(Attention)
SLUICE_ONNX_FAMILY(GroupQueryAttention)
SLUICE_ONNX_FAMILY(MatMul)
SLUICE_ONNX_FAMILY(MultiHeadAttention)
SLUICE_ONNX_FAMILY(PositionBias)
SLUICE_ONNX_FAMILY(ProjectedAttention)
SLUICE_ONNX_FAMILY(Recurrent)
SLUICE_ONNX_FAMILY(Rotary)
SLUICE_ONNX_FAMILY(FlexAttention)
SLUICE_ONNX_FAMILY(GroupedMatMul)
SLUICE_ONNX_FAMILY(LinearAttention)
SLUICE_ONNX_FAMILY(SupportVector)

// conv
SLUICE_ONNX_FAMILY(Conv)
SLUICE_ONNX_FAMILY(Pool)

// quantized
SLUICE_ONNX_FAMILY(Block)
SLUICE_ONNX_FAMILY(Codebook)
SLUICE_ONNX_FAMILY(IntegerProduct)
SLUICE_ONNX_FAMILY(Packed)
SLUICE_ONNX_FAMILY(Quantize)

// state
SLUICE_ONNX_FAMILY(List)
SLUICE_ONNX_FAMILY(Map)
SLUICE_ONNX_FAMILY(Table)

// text
SLUICE_ONNX_FAMILY(Text)

// random
SLUICE_ONNX_FAMILY(Random)

// image
SLUICE_ONNX_FAMILY(Decode)
SLUICE_ONNX_FAMILY(Image)

// signal
SLUICE_ONNX_FAMILY(Signal)

// trees
SLUICE_ONNX_FAMILY(Forest)
