package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"gleaner.dev/gleaner/internal/resource/memory/memstats"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

func killOf(name string) stats.Disruption {
	return memstats.Kill{Victim: victim(name), Why: "a service grew"}.Disruption()
}

// runActor runs the actor until the function that it returns is called.
func (s *stage) runActor() (stop func()) {
	ctx, cancel := context.WithCancel(s.t.Context())
	var running sync.WaitGroup
	running.Go(func() { s.actor.Run(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}

// await waits until the server has had that many writes, and then for a while in which no more must come.
func (s *stage) await(count int, within time.Duration) []string {
	s.t.Helper()
	writes := func() []string {
		s.mu.Lock()
		defer s.mu.Unlock()
		return slices.Clone(s.writes)
	}
	err := wait.PollUntilContextTimeout(
		s.t.Context(),
		time.Millisecond,
		within,
		true,
		func(context.Context) (bool, error) {
			return len(writes()) >= count, nil
		},
	)
	if err != nil {
		s.t.Fatalf("after %v the writes are %q, and not %d", within, writes(), count)
	}
	time.Sleep(3 * disruptionRetries.Duration)
	return writes()
}

// disrupt reports a kill, and checks the writes that follow, in their order.
func (s *stage) disrupt(name string, want ...string) {
	s.t.Helper()
	stop := s.runActor()
	s.actor.Disrupt(killOf(name))
	got := s.await(len(want), 5*time.Second)
	stop()
	if !slices.Equal(got, want) {
		s.t.Fatalf("the writes are %q, not %q", got, want)
	}
	s.writes = nil
}

func TestAKilledPodIsMarkedAndThenEvicted(t *testing.T) {
	s := newEvictingStage(t, "job")
	s.disrupt("job", "mark job", "evict job")
	for write, parts := range map[string][]string{
		"mark job": {
			"strategic-merge-patch", `"uid":"uid-job"`, `"type":"DisruptionTarget","status":"True"`,
			`"type":"gleaner.dev/KilledForMemory","status":"True"`, "held 1024Mi, and was killed because a service grew",
		},
		"evict job": {`"gracePeriodSeconds":1,`, `"uid":"uid-job"`},
	} {
		for _, part := range parts {
			if !strings.Contains(s.bodies[write], part) {
				t.Errorf("%s lacks %s: %s", write, part, s.bodies[write])
			}
		}
	}
}

func TestAKillWritesNothingWhereEvictionIsNotGranted(t *testing.T) {
	s := newStage(t, Settings{Eviction: Eviction{Namespaces: []string{"other"}}}, "", "")
	s.disrupt("job")
}

func TestAKilledPodIsNotCountedAsAnEviction(t *testing.T) {
	s := newEvictingStage(t, "job", "next")
	s.refuse = map[string]metav1.Status{"evict job": budgetRefusal}
	s.disrupt("job", "mark job", "evict job")
	s.refuse = nil
	s.short(units.GiB, "job", "next")
	s.mem.Pinned = []memstats.Victim{victim("job")}
	s.expect(leaveWithin / 2)
	s.expect(leaveWithin, "evict job")
	if state := s.actor.State(); state.Evictions != 0 || state.Errors != 0 || state.Writes != 3 ||
		len(s.actor.evicted) != 0 {
		t.Errorf("the state is %+v", state)
	}
}

func TestADeniedMarkDoesNotStopTheEviction(t *testing.T) {
	s := newEvictingStage(t, "job")
	s.refuse = map[string]metav1.Status{"mark": forbidden}
	s.disrupt("job", "mark job", "evict job")
	s.expect(time.Second)
	s.said("no permission to set conditions on pods in batch", 1)
	if denied := s.actor.State().Denied; !slices.Equal(denied, []string{"set conditions on pods in batch"}) {
		t.Errorf("the denials are %q", denied)
	}
	s.actor.Configure(Settings{})
	s.expect(time.Second)
	if denied := s.actor.State().Denied; len(denied) > 0 {
		t.Errorf("without eviction, the denials are %q", denied)
	}
}

func TestADisruptionOutlastsAnOutage(t *testing.T) {
	s := newEvictingStage(t, "job")
	s.refuse = map[string]metav1.Status{"": unavailable}
	defer s.runActor()()
	s.actor.Disrupt(killOf("job"))
	s.await(2, 5*time.Second)
	s.mu.Lock()
	s.refuse, s.writes = nil, nil
	s.mu.Unlock()
	if got := s.await(2, 10*time.Second); !slices.Contains(got, "mark job") || !slices.Contains(got, "evict job") {
		t.Errorf("the writes are %q", got)
	}
}

func TestRetriesEndWithRun(t *testing.T) {
	s := newEvictingStage(t, "job")
	s.refuse = map[string]metav1.Status{"": unavailable}
	stop := s.runActor()
	s.actor.Disrupt(killOf("job"))
	s.await(2, 5*time.Second)
	began := time.Now()
	stop()
	if took := time.Since(began); took > time.Second {
		t.Errorf("Run took %v to return", took)
	}
	for i := range 10 * killBacklog { // Nothing takes these, and Disrupt must return all the same.
		s.actor.Disrupt(killOf(fmt.Sprint(i)))
	}
}

const roundTrip = 100 * time.Millisecond

// slowServer takes a roundTrip for a request about a pod, and answers no other.
type slowServer struct{ http.RoundTripper }

func (s slowServer) RoundTrip(r *http.Request) (*http.Response, error) {
	if !strings.Contains(r.URL.Path, "/pods/") {
		<-r.Context().Done()
		return nil, r.Context().Err()
	}
	time.Sleep(roundTrip)
	return s.RoundTripper.RoundTrip(r)
}

func TestFiftyVictimsWaitForNoRateLimitAndNoOtherWrite(t *testing.T) {
	const victims = 50
	s := newEvictingStage(t)
	limited := rest.CopyConfig(s.config)
	limited.QPS = rest.DefaultQPS
	limited.Wrap(func(next http.RoundTripper) http.RoundTripper { return slowServer{next} })
	actor, err := New(
		Options{
			Settings: everything(),
			Cluster:  limited,
			Node:     s.actor.node,
			Pods:     s.story,
			Logger:   slog.New(slog.DiscardHandler),
		},
	)
	if err != nil {
		t.Fatal(err)
	}
	s.actor = actor
	began := time.Now()
	s.actor.now = func() time.Time { return time.Now().Add(time.Since(began) * 1000) } // No jitter holds the Event back.
	defer s.runActor()()
	s.record.Config.Refused = "bad"
	s.actor.Add(s.tick().Record)
	time.Sleep(roundTrip)
	s.actor.Add(s.tick().Record)
	time.Sleep(roundTrip)

	for i := range victims {
		s.actor.Disrupt(killOf(fmt.Sprint(i)))
	}
	s.await(2*victims, 2*time.Second)
}

func TestNoPodIsEvictedForWhatAKillElsewhereIsFreeing(t *testing.T) {
	s := newEvictingStage(t, "next")
	s.add("killed", 0, func(p *podtracker.Pod) { p.Namespace = "other" })
	kill := killOf("killed")
	kill.Pod.Namespace = "other"
	s.actor.Disrupt(kill)
	s.short(units.GiB, "killed", "next")
	s.expect(10 * time.Second)
}
