package rig

import "syscall"

func ownGroup() *syscall.SysProcAttr { return nil }

func ownSession() *syscall.SysProcAttr { return nil }

func diesWithParent() *syscall.SysProcAttr { return nil }
