// Package soak runs real nodes and servers under random faults while files and
// rows flow, and checks what arrives without asking xflow. It is all tests, for
// Linux: `go test` deals each fault once, and `make soak` goes on for a duration.
package soak
