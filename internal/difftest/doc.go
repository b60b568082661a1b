// Package difftest looks for wrong targets that xflow does not own up to.
//
// [Generate] makes a [Case] from a seed: a schema, and a workload with runs of
// xflow between its statements. [Lab.Run] plays it with the real program on
// real servers. After each run it reads both ends through the databases' own
// drivers, and fails if a row differs that xflow has not announced. [Shrink]
// then cuts the case down to a few statements.
//
// A way of capturing changes is a [Mode]. A database is a dialect, in a file
// of its own.
package difftest
