// Command tools installs the programs that the tests need, and prints their paths, one a line.
//
//	go run ./hack/cmd/tools [name...]
//
// A name is a tool, or "namespace" or "virtual" for all that such a node needs. With no name it
// installs every tool. Progress goes to standard error.
package main
