package records

import "github.com/xflow-etl/xflow/sdk"

// An Inference finds the types of columns from every cell of a file. Its zero value is ready to use.
type Inference struct {
	// seen has, for each column, a bit for each type of its cells.
	seen []uint16
}

// Add counts the cells of one record.
func (n *Inference) Add(cells []Cell) {
	for len(n.seen) < len(cells) {
		n.seen = append(n.seen, 0)
	}
	for i, cell := range cells {
		n.seen[i] |= 1 << cell.Type
	}
}

// Type returns the one type that holds all of column i, or absent if it is mixed.
func (n *Inference) Type(i int) sdk.Type {
	var seen uint16
	if i < len(n.seen) {
		seen = n.seen[i] &^ (1 << sdk.TypeNull)
	}
	switch {
	case seen&^(1<<Bare|1<<sdk.TypeText) == 0:
		return sdk.TypeText
	case seen == 1<<sdk.TypeInt|1<<sdk.TypeDecimal:
		return sdk.TypeDecimal
	case seen == 1<<sdk.TypeDate|1<<sdk.TypeTimestamp:
		return sdk.TypeTimestamp
	}
	for t := sdk.TypeBool; t <= sdk.TypeJSON; t++ {
		if seen == 1<<t {
			return t
		}
	}
	return sdk.TypeAbsent
}
