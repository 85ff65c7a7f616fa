package podtracker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

// stage is a tracker that is told of pods directly, on a fake clock.
type stage struct {
	*testing.T
	*Tracker
}

func onStage(t *testing.T, story func(stage)) {
	synctest.Test(t, func(t *testing.T) {
		tracker, err := New(&rest.Config{Host: "http://cluster.invalid"}, Options{})
		if err != nil {
			t.Fatal(err)
		}
		story(stage{t, tracker})
	})
}

func (s stage) put(name string, edits ...func(*corev1.Pod)) {
	pod := newPod(name, "")
	pod.Status.PodIP = "192.0.2.1"
	for _, edit := range edits {
		edit(pod)
	}
	s.replace(nil, s.cachedOf(pod))
	synctest.Wait()
}

func readyAt(since time.Time) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		p.Status.Conditions = []corev1.PodCondition{
			{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(since)},
		}
	}
}

func terminating(p *corev1.Pod) { p.DeletionTimestamp = &metav1.Time{} }

// after lets time pass, and checks the update that is waiting then: "events = members", or "" for none.
func (s stage) after(wait time.Duration, updates <-chan Update, want string) {
	s.Helper()
	<-time.After(wait)
	synctest.Wait()
	var got []string
	select {
	case update := <-updates:
		for _, event := range update.Events {
			got = append(got, string(event.Type), event.Pod.Name)
		}
		got = append(got, "=")
		for _, pod := range update.Members {
			got = append(got, pod.Name)
		}
	default:
	}
	if strings.Join(got, " ") != want {
		s.Fatalf("got %q, want %q", strings.Join(got, " "), want)
	}
}

func TestAPodJoinsLateAndLeavesAtOnce(t *testing.T) {
	onStage(t, func(s stage) {
		longAgo := readyAt(time.Now().Add(-time.Hour))
		s.put("old", longAgo)
		s.put("recent", readyAt(time.Now().Add(-8*time.Second)))
		updates := s.WatchMembers(s.Context(), Membership{Settle: 10 * time.Second})
		s.after(0, updates, "added old = old")
		s.after(3*time.Second-1, updates, "")
		s.after(1, updates, "added recent = old recent")
		s.put("recent", longAgo, terminating)
		s.after(0, updates, "deleted recent = old")

		s.put("new", longAgo) // Its node's clock is wrong.
		s.after(9*time.Second, updates, "")
		s.put("new")
		s.put("new", longAgo)
		s.after(9*time.Second, updates, "")
		s.put("new", longAgo, func(p *corev1.Pod) { p.Labels[ClassLabel] = "BE" })
		s.after(time.Second, updates, "added new = new old")
		s.put("new", longAgo)
		s.after(0, updates, "updated new = new old")

		s.put("old", readyAt(time.Now())) // It was unready while the watch was down.
		s.after(0, updates, "deleted old = new")
	})
}

func TestOnePodStandsInWhileNoneIsReady(t *testing.T) {
	onStage(t, func(s stage) {
		s.put("a-leaving", terminating)
		s.put("a-pending", func(p *corev1.Pod) { p.Status.PodIP = "" })
		updates := s.WatchMembers(s.Context(), Membership{Fallback: true, Settle: time.Second})
		s.after(0, updates, "=")
		s.put("c")
		s.after(0, updates, "added c = c")
		s.put("b")
		s.after(0, updates, "")
		s.put("d", readyAt(time.Now()))
		s.put("e", readyAt(time.Now()))
		s.after(0, updates, "deleted c added d = d")
		s.after(time.Second, updates, "added e = d e")
		s.put("d")
		s.put("e")
		s.after(0, updates, "deleted d deleted e added b = b")
		if all := s.Members(Membership{Unready: true}); len(all) != 4 {
			s.Errorf("got %+v", all)
		}
	})
}

func TestASlowReaderOfMembersHoldsUpNobody(t *testing.T) {
	onStage(t, func(s stage) {
		ctx, cancel := context.WithCancel(s.Context())
		slow, fast := s.WatchMembers(ctx, Membership{}), s.WatchMembers(ctx, Membership{})
		for i := range 50 {
			name := fmt.Sprint("pod", i)
			s.put(name, readyAt(time.Now()))
			s.after(0, fast, "added "+name+" = "+name)
			s.put(name)
			s.after(0, fast, "deleted "+name+" =")
		}
		s.put("last", readyAt(time.Now()))
		s.after(0, slow, "added last = last")
		cancel()
		synctest.Wait()
		if _, open := <-fast; open || len(s.subscribers) > 0 {
			s.Errorf("%d subscribers are left", len(s.subscribers))
		}
	})
}

func TestWaitReadyWantsAllAtOneMoment(t *testing.T) {
	onStage(t, func(s stage) {
		start := time.Now()
		s.put("a", readyAt(start))
		go func() {
			<-time.After(time.Minute)
			s.put("a")
			s.put("b", readyAt(time.Now()))
			<-time.After(time.Minute)
			s.put("a", readyAt(time.Now()))
		}()
		pods, err := s.WaitReady(s.Context(), time.Second, "default/b", "a", "b")
		if err != nil || len(pods) != 2 || pods[0].Name != "a" || time.Since(start) != 2*time.Minute+time.Second {
			s.Errorf("after %v: %+v, %v", time.Since(start), pods, err)
		}
	})
}

func TestWaitReadySaysWhatIsMissing(t *testing.T) {
	onStage(t, func(s stage) {
		longAgo := readyAt(time.Now().Add(-time.Hour))
		s.put("good", longAgo)
		s.put("twin", longAgo)
		s.put("twin", func(p *corev1.Pod) { p.Namespace, p.UID = "other", "twin-2" })
		s.put("leaving", longAgo, terminating)
		s.put("fresh", readyAt(time.Now()))
		s.put("homeless", func(p *corev1.Pod) { p.Spec.NodeName = "" })
		ctx, cancel := context.WithTimeout(s.Context(), time.Second)
		defer cancel()
		_, err := s.WaitReady(ctx, time.Minute, "good", "other/good", "twin", "default/twin", "leaving", "fresh", "homeless")
		want := []NotReady{
			{"other/good", "does not exist, or has finished"}, {"twin", "is not ready"}, {"leaving", "is terminating"},
			{"fresh", "has not been ready for long enough"}, {"homeless", "is not scheduled"},
		}
		if got, ok := errors.AsType[*NotReadyError](
			err,
		); !ok || !slices.Equal(got.Pods, want) ||
			!errors.Is(err, context.DeadlineExceeded) {
			s.Errorf("got %v", err)
		}
	})
}
