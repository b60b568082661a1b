// Package retry paces repeated attempts.
package retry

import "time"

// Backoff yields pauses that double from Min to Max.
type Backoff struct {
	Min, Max time.Duration
	last     time.Duration
}

// Standard returns the pacing for faults of the surroundings.
func Standard() Backoff { return Backoff{Min: 100 * time.Millisecond, Max: 5 * time.Second} }

// Next returns the next pause.
func (b *Backoff) Next() time.Duration {
	b.last = min(max(2*b.last, b.Min), b.Max)
	return b.last
}

// Reset makes the next pause Min again.
func (b *Backoff) Reset() { b.last = 0 }
