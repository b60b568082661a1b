//go:build !unix

package walkthrough

import "os/exec"

// leadGroup is never reached here, since no terminal can be opened.
func leadGroup(*exec.Cmd) {}
