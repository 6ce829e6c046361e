// Each line is SLUICE_LOWERING_FAMILY(Name) and names a function
// `void AddNameLowerings(LoweringTable&)` in namespace sluice::tensorflow.
SLUICE_LOWERING_FAMILY(List)
SLUICE_LOWERING_FAMILY(Array)
SLUICE_LOWERING_FAMILY(Indexing)
SLUICE_LOWERING_FAMILY(Random)
