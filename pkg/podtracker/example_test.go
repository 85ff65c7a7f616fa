package podtracker_test

import (
	"context"
	"fmt"
	"log"
	"regexp"
	"time"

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
	if err := tracker.Start(ctx); err != nil {
		log.Fatal(err)
	}

	event := <-tracker.Subscribe(ctx)
	fmt.Println(event.Type, event.Pod.Name, event.Pod.Class)
	// Output: added report BE
}

// started returns a tracker of an example cluster, and the function that ends both.
func started(options podtracker.Options) (*podtracker.Tracker, func()) {
	server := podtracker.NewExampleServer()
	tracker, err := podtracker.New(&rest.Config{Host: server.URL}, options)
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	if err := tracker.Start(ctx); err != nil {
		log.Fatal(err)
	}
	return tracker, func() { stop(); server.Close() }
}

func ExampleTracker_SetRules() {
	tracker, stop := started(podtracker.Options{})
	defer stop()

	tracker.SetRules(podtracker.Rules{Namespaces: []string{"default"}})
	for _, pod := range tracker.Snapshot().Pods {
		fmt.Println(pod.Name, "is", pod.Class, "by", pod.Rule)
	}
	// Output:
	// report is BE by label
	// web-0 is BE by namespace
	// web-1 is BE by namespace
}

func ExampleTracker_Members() {
	tracker, stop := started(podtracker.Options{NamePattern: regexp.MustCompile("^web-1$")})
	defer stop()

	fmt.Println(len(tracker.Members(podtracker.Membership{})), "ready")
	for _, pod := range tracker.Members(podtracker.Membership{Fallback: true}) {
		fmt.Println("try", pod.IP)
	}
	// Output:
	// 0 ready
	// try 192.0.2.11
}

func ExampleTracker_WatchMembers() {
	tracker, stop := started(podtracker.Options{})
	defer stop()

	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	for update := range tracker.WatchMembers(ctx, podtracker.Membership{Settle: 10 * time.Millisecond}) {
		for _, event := range update.Events {
			fmt.Println(event.Type, event.Pod.Name, event.Pod.IP)
			cancel() // A real program goes on.
		}
	}
	// Output: added web-0 192.0.2.10
}

func ExampleTracker_WaitReady() {
	tracker, stop := started(podtracker.Options{Namespace: "default"})
	defer stop()

	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Millisecond)
	defer cancel()
	_, err := tracker.WaitReady(ctx, 0, "web-0", "web-1", "db")
	fmt.Println(err)
	// Output: context deadline exceeded: web-1 is not ready; db does not exist, or has finished
}
