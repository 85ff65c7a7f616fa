// Package nodetest ties the test node to package testing.
package nodetest
