//go:build unix && !linux

package rig

import "syscall"

func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func ownSession() *syscall.SysProcAttr { return ownGroup() }

func diesWithParent() *syscall.SysProcAttr { return nil }
