#ifndef SLUICE_EXPORT_H_
#define SLUICE_EXPORT_H_

// Marks what the shared library exports; everything else is hidden.
#define SLUICE_API __attribute__((visibility("default")))

#endif  // SLUICE_EXPORT_H_
