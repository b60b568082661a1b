//go:build race

package rig

// race is set under the race detector, which then watches the programs that tests build too.
const race = true
