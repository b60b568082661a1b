package wire

// LargestAside returns the size in bytes of the largest of the items.
func LargestAside(items []*Aside) int {
	largest := 0
	for _, item := range items {
		largest = max(largest, len(item.Batch))
	}
	return largest
}
