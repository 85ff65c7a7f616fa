package stats

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestOnlyLastingNamesAreTags(t *testing.T) {
	var names nameAges
	r := sampleRecord(1)
	began := r.Time
	at := func(minute int) time.Time { return began.Add(time.Duration(minute) * time.Minute) }
	for _, step := range []struct {
		what    string
		now     int
		started time.Time
		is      string
		want    string
	}{
		{"a service that ran before the agent", 0, at(-120), "shop/db-0/main", "shop/db-0/main"},
		{"a first job", 10, at(0), "ci/job-1/build", "//"},
		{"the service, restarted", 20, at(19), "shop/db-0/main", "shop/db-0/main"},
		{"a container that is added to it", 21, at(20), "shop/db-0/debugger", "shop/db-0/"},
		{"a start that is unknown", 30, time.Time{}, "new/web/main", "//"},
		{"a job of almost two hours", 119, at(0), "ci/job-1/build", "//"},
		{"the next job", 125, at(124), "ci/job-2/build", "ci//build"},
		{"the same names in another namespace", 126, at(124), "pr-7/job-1/build", "//"},
		{"two hours after it was first seen", 150, time.Time{}, "new/web/main", "new/web/main"},
		{"a job after a long pause", 300, at(299), "ci/job-2/build", "//"},
	} {
		u, parts := &r.Usage[0], strings.Split(step.is, "/")
		r.Time, u.Started, u.Namespace, u.Pod, u.Container = at(step.now), step.started, parts[0], parts[1], parts[2]
		tags, fields := parseLine(t, r.points(&names)[1])
		if got := tags["namespace"] + "/" + tags["pod"] + "/" + tags["container"]; got != step.want {
			t.Errorf("%s has the tags %s, not %s", step.what, got, step.want)
		}
		if got := strings.ReplaceAll(
			fields["namespace_name"]+"/"+fields["pod_name"]+"/"+fields["container_name"],
			`"`,
			"",
		); got != step.is {
			t.Errorf("%s has the fields %s", step.what, got)
		}
	}
}

func TestNamesOutOfUseAreForgotten(t *testing.T) {
	var names nameAges
	r := sampleRecord(1)
	for job := range 1000 {
		r.Time = r.Time.Add(time.Minute)
		r.Usage[0].Pod = fmt.Sprint("job-", job)
		r.points(&names)
	}
	if want := 121 + 2; len(names.used) != want {
		t.Errorf("%d names are kept, not the %d of the last two hours", len(names.used), want)
	}
}
