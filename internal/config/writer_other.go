//go:build !linux

package config

func beingWritten(string) bool { return false }
