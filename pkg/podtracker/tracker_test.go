package podtracker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
)

// testTimeout only keeps a failing test from hanging.
const testTimeout = time.Minute

func follow(t *testing.T, server *apiServer, options Options) (*Tracker, <-chan Event) {
	t.Cleanup(server.Close)
	tracker, err := New(&rest.Config{Host: server.URL}, options)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	t.Cleanup(cancel)
	go tracker.Run(ctx)
	if err := tracker.WaitForSync(ctx); err != nil {
		t.Fatal(err)
	}
	return tracker, tracker.Subscribe(ctx)
}

func summary(e Event) string { return fmt.Sprint(e.Type, " ", e.Pod.UID, " ", e.Pod.Class) }

// expect returns the pod of the last event.
func expect(t *testing.T, events <-chan Event, want ...string) (last Pod) {
	t.Helper()
	for _, w := range want {
		event := <-events
		if summary(event) != w {
			t.Fatalf("got %q, want %q", summary(event), w)
		}
		last = event.Pod
	}
	return last
}

func TestOptionsReachTheServer(t *testing.T) {
	job, other := newPod("job-a", ""), newPod("other", "")
	job.Labels["tier"], other.Labels["tier"] = "batch", "batch"
	server := newAPIServer(false, job, other)
	tracker, _ := follow(t, server, Options{
		Node:        "node-1",
		Namespace:   "default",
		Selector:    labels.SelectorFromSet(job.Labels),
		NamePattern: regexp.MustCompile("^job-"),
	})
	if pods := tracker.Snapshot().Pods; len(pods) != 1 || pods[0].Name != "job-a" {
		t.Errorf("got %+v", pods)
	}
	server.mu.Lock()
	defer server.mu.Unlock()
	for _, r := range server.requests {
		const wantFields = "status.phase!=Succeeded,status.phase!=Failed,spec.nodeName=node-1"
		selects := r.Query().Get("fieldSelector") == wantFields && r.Query().Get("labelSelector") == "tier=batch"
		if r.Path != "/api/v1/namespaces/default/pods" || !selects {
			t.Errorf("asked for %v", r)
		}
	}
}

// The text of labels.Nothing is empty, which an API server reads as everything.
func TestASelectorOfNothingFollowsNothing(t *testing.T) {
	tracker, _ := follow(t, newAPIServer(true, newPod("job", "")), Options{Selector: labels.Nothing()})
	if pods := tracker.Snapshot().Pods; len(pods) > 0 {
		t.Errorf("got %+v", pods)
	}
}

func TestAPodsLife(t *testing.T) {
	done := newPod("done", "BE")
	done.Status.Phase = corev1.PodFailed
	server := newAPIServer(true, newPod("web", ""), newPod("db", "HP"), done)
	tracker, events := follow(t, server, Options{})
	wantCounts := func(hp, be int) {
		t.Helper()
		if s := tracker.Snapshot(); s.HP != hp || s.BE != be || len(s.Pods) != hp+be {
			t.Fatalf("got %+v, want %d HP and %d BE", s, hp, be)
		}
	}
	expect(t, events, "added db-1 HP", "added web-1 HP")

	job := newPod("job", "BE")
	server.send(watch.Added, job)
	expect(t, events, "added job-1 BE")
	wantCounts(2, 1)

	for _, id := range []string{"first", "restarted"} {
		job.Annotations = map[string]string{"unused": id} // No event for this.
		server.send(watch.Modified, job)
		job.Status.ContainerStatuses = []corev1.ContainerStatus{running("main", id)}
		server.send(watch.Modified, job)
		if got := expect(t, events, "updated job-1 BE").Running(); len(got) != 1 || got[0].ID != id {
			t.Fatalf("running: %+v, want %s", got, id)
		}
	}

	delete(job.Labels, ClassLabel)
	server.send(watch.Modified, job)
	expect(t, events, "updated job-1 HP")
	wantCounts(3, 0)

	job.Status.Phase = corev1.PodSucceeded
	server.send(watch.Modified, job)
	server.send(watch.Deleted, job)
	server.send(watch.Deleted, newPod("web", ""))
	expect(t, events, "deleted job-1 HP", "deleted web-1 HP")
	wantCounts(1, 0)
}

func TestAnExpiredWatchIsCaughtUp(t *testing.T) {
	for _, streams := range []bool{false, true} {
		t.Run(fmt.Sprint("streamed list ", streams), func(t *testing.T) {
			t.Parallel()
			server := newAPIServer(streams, newPod("again", "BE"), newPod("gone", "BE"), newPod("kept", "BE"))
			tracker, events := follow(t, server, Options{})
			expect(t, events, "added again-1 BE", "added gone-1 BE", "added kept-1 BE")

			again := newPod("again", "")
			again.UID = "again-2"
			server.expire(again, newPod("kept", "BE"))
			got := []string{summary(<-events), summary(<-events), summary(<-events)}
			deleted, added := slices.Index(got, "deleted again-1 BE"), slices.Index(got, "added again-2 HP")
			if deleted < 0 || added < deleted || !slices.Contains(got, "deleted gone-1 BE") {
				t.Errorf("got %q", got)
			}
			if s := tracker.Snapshot(); s.HP != 1 || s.BE != 1 {
				t.Errorf("got %+v", s)
			}
		})
	}
}

func TestEachWarningComesOnce(t *testing.T) {
	greedy, typo := newPod("greedy", "BE"), newPod("typo", "EB")
	greedy.Spec.Containers[0] = container("main", "500m", "")
	var log strings.Builder
	server := newAPIServer(true, greedy, typo, newPod("modest", "BE"))
	_, events := follow(t, server, Options{Logger: slog.New(slog.NewTextHandler(&log, nil))})
	expect(t, events, "added greedy-1 BE", "added modest-1 BE", "added typo-1 HP")
	greedy.Status.PodIP, typo.Status.PodIP = "192.0.2.1", "192.0.2.2"
	server.send(watch.Modified, greedy)
	server.send(watch.Modified, typo)
	expect(t, events, "updated greedy-1 BE", "updated typo-1 HP")
	if text := log.String(); strings.Count(text, "\n") != 2 ||
		!strings.Contains(
			text,
			`not honoured" pod=default/greedy request=500m`,
		) || !strings.Contains(text, `counts as HP" pod=default/typo`) {
		t.Errorf("logged:\n%s", text)
	}
}

func TestASlowSubscriberGetsOnlyTheLatest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tracker, err := New(&rest.Config{Host: "http://cluster.invalid"}, Options{})
		if err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		set := func(uid types.UID, pod *Pod) {
			tracker.mu.Lock()
			defer tracker.mu.Unlock()
			tracker.set(uid, pod)
		}
		slow, fast := tracker.Subscribe(ctx), tracker.Subscribe(ctx)
		set("job", &Pod{UID: "job", Class: HP})
		expect(t, fast, "added job HP")
		synctest.Wait()
		for i := range 100 {
			set("job", &Pod{UID: "job", Class: BE, IP: fmt.Sprint(i)})
			set("brief", &Pod{UID: "brief", Class: BE})
			expect(t, fast, "updated job BE", "added brief BE")
			set("brief", nil)
			expect(t, fast, "deleted brief BE")
		}
		if last := expect(t, slow, "added job HP", "updated job BE"); last.IP != "99" {
			t.Errorf("got version %s, want 99", last.IP)
		}
		synctest.Wait()
		cancel()
		synctest.Wait()
		if event, open := <-slow; open || len(tracker.subscribers) > 0 {
			t.Errorf("after the end: %+v, and %d subscribers", event, len(tracker.subscribers))
		}
		if err := tracker.WaitForSync(ctx); !errors.Is(err, context.Canceled) {
			t.Errorf("waiting for a list that never comes: %v", err)
		}
	})
}

func TestWatchSendsOnlyWhatItsListLacks(t *testing.T) {
	tracker, _ := follow(t, newAPIServer(false, newPod("job", "")), Options{})
	pods, events := tracker.Watch(t.Context())
	if len(pods) != 1 || pods[0].Class != HP {
		t.Fatalf("got %+v", pods)
	}
	tracker.SetRules(Rules{Namespaces: []string{"default"}})
	expect(t, events, fmt.Sprint("updated ", pods[0].UID, " BE"))
}
