package sdk

// Folding is a set of the differences between texts that a column's collation ignores.
// The numbers are part of the batch format.
type Folding uint8

// The differences.
const (
	FoldCase Folding = 1 << iota
	// FoldASCIICase is the case of A to Z alone.
	FoldASCIICase
	FoldAccents
	FoldTrailingSpaces
	// FoldComposition is whether a letter and its accent are one character or two.
	FoldComposition
)
