package cluster

import (
	"context"
	"log/slog"

	"k8s.io/client-go/rest"

	"gleaner.dev/gleaner/internal/kube"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
)

// Pods knows the node's pods.
type Pods interface {
	Snapshot() podtracker.Snapshot
}

// Options are all that an Actor is told.
type Options struct {
	Settings Settings
	Cluster  *rest.Config
	// Node must be watched already.
	Node   *kube.Node
	Pods   Pods
	Logger *slog.Logger
}

// Actor turns records into requests to the API server.
type Actor struct{}

// New makes no request.
func New(Options) (*Actor, error) { return &Actor{}, nil }

// Run acts on records until ctx ends.
func (a *Actor) Run(ctx context.Context) { <-ctx.Done() }

// Add hands over a tick's record. It never blocks.
func (a *Actor) Add(*stats.Record) {}

// State returns what the agent tells the cluster.
func (a *Actor) State() stats.Cluster { return stats.Cluster{} }

// Configure replaces the settings.
func (a *Actor) Configure(Settings) {}

// Remove takes the label and the resource off the node. Call it once Run has returned.
func (a *Actor) Remove(context.Context) error { return nil }
