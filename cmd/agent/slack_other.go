//go:build !linux

package main

func calmSysmon() {}
