package podtracker_test

import (
	"context"
	"fmt"
	"log"

	"k8s.io/client-go/rest"

	"gleaner.dev/gleaner/pkg/podtracker"
)

func Example() {
	server := podtracker.NewExampleServer() // It stands in for a cluster.
	defer server.Close()

	tracker, err := podtracker.New(&rest.Config{Host: server.URL}, podtracker.Options{Node: "node-1"})
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	go tracker.Run(ctx)

	event := <-tracker.Subscribe(ctx)
	fmt.Println(event.Type, event.Pod.Name, event.Pod.Class)
	// Output: added report BE
}
