// Each line names a function `void AddNameKernels(KernelRegistry&)`.
SLUICE_KERNEL_FAMILY(Assertion)
SLUICE_KERNEL_FAMILY(List)
