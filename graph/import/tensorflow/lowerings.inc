// Each line is SLUICE_LOWERING_FAMILY(Name) and names a function
// `void AddNameLowerings(LoweringTable&)` in namespace sluice::tensorflow.
SLUICE_LOWERING_FAMILY(List)
