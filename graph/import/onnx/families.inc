// Each line names a function `void AddNameLowerings(OpTable&)`.
