package rig

import (
	"context"
	"fmt"
	"net"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	criapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/node"
)

// T is the part of testing.TB that a rig needs.
type T interface {
	Helper()
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
	Failed() bool
	Cleanup(func())
}

// Rig is a node with the agent's image loaded. Methods that return no error end the test on one.
type Rig struct {
	*node.Node
	T
	Ctx context.Context
	// V2 is set on a cgroup v2 node. Kubepods is that cgroup's directory for the CPU controller.
	V2       bool
	Kubepods string
	cri      criapi.RuntimeServiceClient
	pods     *podList
}

// New prepares a node.
func New(ctx context.Context, t T, n *node.Node) *Rig {
	t.Helper()
	r := &Rig{Node: n, T: t, Ctx: ctx, pods: new(podList)}
	r.Must(n.LoadAgent(ctx))
	_, err := n.ReadFile(ctx, "/sys/fs/cgroup/cgroup.controllers")
	r.V2, r.Kubepods = err == nil, "/sys/fs/cgroup/cpu/kubepods"
	if n.Kind == node.Virtual {
		r.Kubepods = "/sys/fs/cgroup/kubepods.slice"
	} else if r.V2 {
		r.Kubepods = "/sys/fs/cgroup/kubepods"
	}
	conn, err := grpc.NewClient("passthrough:///localhost", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1, MaxDelay: time.Second},
			MinConnectTimeout: 10 * time.Second,
		}),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return n.Dial(ctx, "unix", node.ContainerdSocket)
		}))
	r.Must(err)
	t.Cleanup(func() { _ = conn.Close() })
	r.cri = criapi.NewRuntimeServiceClient(conn)
	return r
}

// For returns the rig for a subtest.
func (r *Rig) For(t T) *Rig {
	sub := *r
	sub.T, sub.pods = t, new(podList)
	return &sub
}

// Size returns the CPU of the whole node.
func (r *Rig) Size() units.Millicores { return units.Millicores(r.CPUs) * units.Core }

// Minimum returns the default minimum quota, for up to five BE containers.
func (r *Rig) Minimum() units.Millicores { return r.Size() / 20 }

// Must ends the test on an error.
func (r *Rig) Must(err error) {
	if err != nil {
		r.Helper()
		r.Fatalf("%v", err)
	}
}

// Sh runs a script on the node and returns its output.
func (r *Rig) Sh(script string, args ...string) string {
	r.Helper()
	out, err := r.Run(r.Ctx, append([]string{"sh", "-ec", script, "sh"}, args...)...)
	if err != nil {
		r.Fatalf("%s: %v\n%s", script, err, out)
	}
	return out
}

// Kube runs kubectl and returns its output.
func (r *Rig) Kube(args ...string) string {
	r.Helper()
	out, err := r.Kubectl(r.Ctx, "", args...)
	r.Must(err)
	return out
}

// Eventually polls until check passes. The deadline is generous: it is there to end a hang.
func (r *Rig) Eventually(what string, check func() error) {
	r.Helper()
	wait := time.Minute
	if r.Kind == node.Virtual {
		wait = 3 * time.Minute
	}
	r.Within(wait, what, check)
}

// Within polls until check passes, for no longer than wait.
func (r *Rig) Within(wait time.Duration, what string, check func() error) {
	r.Helper()
	began := time.Now()
	for {
		err := check()
		if err == nil {
			return
		}
		waited := time.Since(began)
		if waited > wait || r.Ctx.Err() != nil {
			r.Fatalf("waited %v until %s: %v", wait, what, err)
		}
		r.pause()
		// Each look is load, so a long wait takes fewer.
		time.Sleep(min(waited/20, longestPause))
	}
}

const longestPause = 500 * time.Millisecond

// Throughout polls in the background, and fails the test if check fails before stop is called.
func (r *Rig) Throughout(what string, check func() error) (stop func()) {
	done := make(chan struct{})
	var polling sync.WaitGroup
	polling.Go(func() {
		for r.Ctx.Err() == nil {
			if err := check(); err != nil {
				r.Errorf("it must hold throughout that %s: %v", what, err)
				return
			}
			select {
			case <-done:
				return
			default:
				r.pause()
			}
		}
	})
	stop = sync.OnceFunc(func() {
		close(done)
		polling.Wait()
	})
	r.Cleanup(stop)
	return stop
}

// pause is longer on an emulated node, where polling is load.
func (r *Rig) pause() {
	if r.Kind == node.Virtual {
		time.Sleep(200 * time.Millisecond)
	}
	time.Sleep(50 * time.Millisecond)
}

// Want returns nil if ok, and else an error that says what was found.
func Want(ok bool, found string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(found, args...)
}
