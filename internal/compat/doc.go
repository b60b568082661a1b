// Package compat has the tests that keep released interfaces from changing.
// docs/compatibility.md states the promises.
package compat
