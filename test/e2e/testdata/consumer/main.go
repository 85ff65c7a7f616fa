// Command consumer prints each change to the pods of a node. A test builds it as a module of its own.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"k8s.io/client-go/tools/clientcmd"

	"gleaner.dev/gleaner/pkg/podtracker"
)

func main() {
	cluster, err := clientcmd.BuildConfigFromFlags("", os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	tracker, err := podtracker.New(cluster, podtracker.Options{Node: os.Args[2]})
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	go tracker.Run(ctx)
	for event := range tracker.Subscribe(ctx) {
		fmt.Println(event.Type, event.Pod.Name, event.Pod.Class)
	}
}
