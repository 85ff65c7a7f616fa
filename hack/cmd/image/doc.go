// Command image builds the agent and writes its image archive, with no daemon.
//
//	go run ./hack/cmd/image -o gleaner.tar -arch amd64 -tag gleaner:dev -version v1.2.3
package main
