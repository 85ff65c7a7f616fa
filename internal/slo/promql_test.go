package slo

import (
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"gleaner.dev/gleaner/internal/verdict"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
)

const prometheus = "prometheus.example:80"

func querying() Settings {
	settings := allowing("shop")
	settings.PromQL = PromQL{
		URL: "http://" + prometheus, Query: "latency", Target: 100 * time.Millisecond, Interval: 15 * time.Second,
	}
	return settings
}

func labelled(n int) podtracker.Pod {
	pod := qosPod(n)
	pod.SLO = nil
	return pod
}

func result(kind, result string) server {
	return says(ok200 + `{"status":"success","data":{"resultType":"` + kind + `","result":` + result + `}}`)
}

func vector(values ...string) server {
	for i, value := range values {
		values[i] = `{"metric":{"pod":"` + secret + `"},"value":[1700000000.5,"` + value + `"]}`
	}
	return result("vector", "["+strings.Join(values, ",")+"]")
}

func TestTheQueryIsHeededWhileAQoSPodIsHere(t *testing.T) {
	story(t, querying(), func(w *world) {
		w.listen(prometheus, vector("0.02", "NaN", "0.075", "0.01"))
		if signal, _ := w.after(time.Minute); signal.Source != "" || len(w.dialled) != 0 || w.watching != nil {
			w.Errorf("with no pod: %+v, dialled %v", signal, w.dialled)
		}
		w.put(labelled(1))
		want := verdict.Signal{
			Source:  stats.SLO,
			Known:   true,
			App:     "promql",
			Slack:   0.25,
			Latency: 75 * time.Millisecond,
			Age:     time.Second,
			Window:  15 * time.Second,
		}
		if signal, health := w.after(time.Second); signal != want || health.OK != 1 || health.Failing != 0 {
			w.Errorf("got %+v and %+v", signal, health)
		}
		w.send(w.here, podtracker.Deleted, labelled(1))
		if signal, _ := w.after(time.Minute); signal.Source != "" || w.dialled[prometheus] != 1 {
			w.Errorf("after the pod: %+v, dialled %v", signal, w.dialled)
		}
	})
}

func TestClusterWide(t *testing.T) {
	settings := querying()
	settings.PromQL.ClusterWide = true
	story(t, settings, func(w *world) {
		w.listen(prometheus, result("scalar", `[1,"0.2"]`))
		pending, foreign, batch := qosPod(1), qosPod(2), qosPod(3)
		pending.Node, foreign.Namespace, batch.Class = "", "other", podtracker.BE
		for _, pod := range []podtracker.Pod{pending, foreign, batch} {
			w.send(w.elsewhere, podtracker.Added, pod)
		}
		if signal, _ := w.after(0); signal.Source != "" {
			w.Errorf("none of these counts: %+v", signal)
		}
		w.send(w.elsewhere, podtracker.Added, qosPod(4))
		if signal, _ := w.after(0); signal.Slack != -1 || len(w.dialled) != 1 {
			w.Errorf("got %+v, and dialled %v", signal, w.dialled)
		}
		w.configure(querying())
		if signal, _ := w.after(0); signal.Source != "" || w.watching.Err() == nil {
			w.Errorf("once it is off: %+v, and the watch has ended: %v", signal, w.watching.Err())
		}
	})
}

func TestNoRequestsAreNoSignalAndNoFailure(t *testing.T) {
	for _, serve := range []server{vector(), vector("NaN")} {
		story(t, querying(), func(w *world) {
			w.listen(prometheus, serve)
			w.put(labelled(1))
			if signal, health := w.after(time.Minute); signal != (verdict.Signal{Source: stats.SLO}) || health.Waiting != 1 {
				w.Errorf("got %+v and %+v", signal, health)
			}
		})
	}
}

func TestBadAnswers(t *testing.T) {
	for name, c := range map[string]struct {
		serve server
		cause string
	}{
		"no server": {nil, "does not resolve"},
		"hangs":     {hangs(ok200), "slo.timeout"},
		"100 MB":    {floods(ok200, secret), "larger than 256 KiB"},
		"not HTTP":  {says(secret + "\r\n"), "not HTTP"},
		"not JSON":  {says(ok200 + secret), "promql.url"},
		"redirect":  {says("HTTP/1.1 307 Go\r\nLocation: http://192.0.2.9/\r\n\r\n"), "redirect"},
		"bad query": {says("HTTP/1.1 400 No\r\n\r\n" + secret), "promql.query"},
		"refused":   {says("HTTP/1.1 403 No\r\n\r\n" + secret), "promql.tokenFile"},
		"negative":  {vector("0.01", "-1"), "negative"},
		"huge":      {vector("1e300"), "over an hour"},
		"infinite":  {vector("+Inf"), "over an hour"},
		"words":     {vector(secret), "promql.url"},
		"histogram": {result("vector", `[{"histogram":[1,{"count":"1","sum":"1"}]}]`), "must give numbers"},
		"no value":  {result("vector", "[{}]"), "must give numbers"},
		"matrix":    {result("matrix", "[]"), "instant vector"},
	} {
		t.Run(name, func(t *testing.T) {
			story(t, querying(), func(w *world) {
				w.listen(prometheus, c.serve)
				w.put(labelled(1))
				w.wantFailure(c.cause)
				if len(w.dialled) != 1 {
					w.Errorf("dialled %v", w.dialled)
				}
			})
		})
	}
}

func TestTheQueryNamesTheNodeAndCarriesTheLatestToken(t *testing.T) {
	settings := querying()
	settings.PromQL.URL += "/prefix/"
	settings.PromQL.Query = `a{node="$node",b="${node}:9100",c="$nodes"} + 1 # &x=y`
	settings.PromQL.TokenFile = filepath.Join(t.TempDir(), "token")
	story(t, settings, func(w *world) {
		var got *http.Request
		w.listen(prometheus, func(out io.Writer, r *http.Request) { got = r; vector("0.01")(out, r) })
		w.put(labelled(1))
		w.wantFailure("read promql.tokenFile")
		write := func(token string) {
			if err := os.WriteFile(settings.PromQL.TokenFile, []byte(token), 0o600); err != nil {
				w.Fatal(err)
			}
			w.after(maxBackoff * settings.PromQL.Interval)
		}
		write(secret + "\nmore")
		w.wantFailure("one token")
		for _, token := range []string{"first", "second"} {
			write(token + "\n")
			if got.Header.Get("Authorization") != "Bearer "+token {
				w.Errorf("sent %v", got.Header)
			}
		}
		if got.URL.Path != "/prefix/api/v1/query" ||
			got.FormValue("query") != `a{node="node-1.example",b="node-1.example:9100",c="$nodes"} + 1 # &x=y` {
			w.Errorf("asked for %v", got.URL)
		}
	})
}

func TestAHandshakeThatHangsIsNotLeftOpen(t *testing.T) {
	settings := querying()
	settings.PromQL.URL = "https://" + prometheus
	story(t, settings, func(w *world) {
		var open atomic.Int32
		w.dial = func(context.Context, string, string) (net.Conn, error) {
			near, far := net.Pipe()
			open.Add(1)
			context.AfterFunc(w.Context(), func() { _ = far.Close() })
			go func() {
				_, _ = io.Copy(io.Discard, far)
				open.Add(-1)
			}()
			return near, nil
		}
		w.put(labelled(1))
		w.wantFailure("slo.timeout")
		if open.Load() > 1 {
			w.Errorf("%d connections are open", open.Load())
		}
	})
}
