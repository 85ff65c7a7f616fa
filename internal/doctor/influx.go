package doctor

import (
	"context"
	"fmt"

	"gleaner.dev/gleaner/internal/kube"
	"gleaner.dev/gleaner/pkg/stats"
)

var statsStayLocal = Finding{
	Verdict: Skipped,
	Detail:  "no URL is set, so stats stay local",
	Fix:     "to send them, set url in the Secret gleaner-influx, or --influx-url",
}

// checkInflux tries the settings that the doctor is given, and else goes by what the agents have found.
func (d *doctor) checkInflux(ctx context.Context, f *findings) {
	if influx := stats.NewInflux(d.Influx); influx.State() != nil {
		probed := d.probeInflux(ctx, influx)
		// A test write holds no point, so only an agent knows of points that are refused.
		agentFails := len(d.answers) == 1 && len(reported(d.answers[0].Status, stats.CheckInfluxDB)) > 0
		if probed.Verdict == Failure || !agentFails {
			*f = findings{probed}
			return
		}
	}
	d.eachAgent(f, judgeInflux)
	switch {
	case len(*f) > 0:
	case d.Host != nil:
		*f = findings{statsStayLocal}
	default:
		inAgent := "kubectl -n " + d.Namespace + " exec ds/" + objectName + " -- gleaner doctor"
		f.add(Skipped, "only an agent knows, and none has answered", inAgent)
	}
}

func judgeInflux(status *stats.Status) findings {
	found := reported(status, stats.CheckInfluxDB)
	switch state := status.Influx; {
	case len(found) > 0:
	case state == nil:
		found = findings{statsStayLocal}
	case !state.Written:
		found.add(Skipped, "the agent has yet to write to "+state.URL, "wait a few seconds")
	default:
		found = findings{takesWrites(state)}
	}
	return found
}

func takesWrites(state *stats.InfluxState) Finding {
	return Finding{Verdict: OK, Detail: fmt.Sprintf("%s takes writes to %q", state.URL, state.Bucket)}
}

func (d *doctor) probeInflux(ctx context.Context, influx *stats.Influx) Finding {
	ctx, cancel := kube.WithTimeout(ctx, d.Timeout)
	defer cancel()
	state := influx.State()
	writable, err := influx.Probe(ctx)
	switch {
	case err != nil:
		return Finding{Verdict: Failure, Detail: "stats do not reach InfluxDB: " + err.Error(), Fix: stats.InfluxFix}
	case !writable:
		return Finding{
			Verdict: Skipped,
			Detail:  state.URL + " answers, but not as InfluxDB 1 or 2, and on 3 a test write could make a database",
			Fix:     "see whether gleaner_influx_written_points_total rises",
		}
	}
	return takesWrites(state)
}
