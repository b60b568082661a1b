// Package dbtest holds one suite of tests for every database plugin, run on real servers.
package dbtest
