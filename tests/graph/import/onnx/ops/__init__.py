"""The forms of each family's ops that the conformance suite leaves out.

Where the specification is silent or allows both, Sluice does as ONNX Runtime.
"""
