package slo

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"
)

func hangs(after string) server {
	return func(w io.Writer, _ *http.Request) {
		_, _ = io.WriteString(w, after)
		_, _ = io.Copy(io.Discard, w.(io.Reader))
	}
}

// floods sends 100 MB, or until the other side hangs up.
func floods(after, repeated string) server {
	return func(w io.Writer, _ *http.Request) {
		chunk := []byte(strings.Repeat(repeated, 1<<16/len(repeated)))
		_, err := io.WriteString(w, after)
		for sent := 0; sent < 100e6 && err == nil; sent += len(chunk) {
			_, err = w.Write(chunk)
		}
	}
}

func TestBadSources(t *testing.T) {
	good := buckets("0.01", 500, "+Inf", 500)
	var many strings.Builder
	for bound := range maxBuckets + 1 {
		many.WriteString(buckets(bound, 0))
	}
	total := 0
	for name, c := range map[string]struct {
		serve server
		cause string
	}{
		"silent":            {hangs(""), "slo.timeout"},
		"hangs in the body": {hangs(ok200 + good), "slo.timeout"},
		"100 MB of lines":   {floods(ok200+good, "# "+secret+"\n"), "larger than 8192 KiB"},
		"100 MB in a line":  {floods(ok200, secret), "larger than 8192 KiB"},
		"100 MB of headers": {floods("HTTP/1.1 200 OK\r\n", "A: "+secret+"\r\n"), "huge headers"},
		"100 MB announced":  {hangs("HTTP/1.1 200 OK\r\nContent-Length: 100000000\r\n\r\n"), "larger than 8192 KiB"},
		"not HTTP":          {says(secret + "\r\n"), "not HTTP"},
		"bad chunk":         {says("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" + secret + "\r\n"), "not HTTP"},
		"cut short":         {says("HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n" + good), "cut short"},
		"redirect": {
			says("HTTP/1.1 302 Found\r\nLocation: http://192.0.2.9/" + secret + "\r\n\r\n"), "redirect (302)",
		},
		"404":              {says("HTTP/1.1 404 " + secret + "\r\n\r\n" + secret), "404 Not Found"},
		"compressed":       {says("HTTP/1.1 200 OK\r\nContent-Encoding: " + secret + "\r\n\r\n"), "compressed"},
		"another page":     {says(ok200 + "<p>" + secret), "exports no m_bucket"},
		"NaN":              {says(ok200 + buckets("1", "NaN", "+Inf", "NaN")), "count is negative, huge, or not a number"},
		"negative":         {says(ok200 + buckets("1", -1, "+Inf", 5)), "count is negative"},
		"huge":             {says(ok200 + buckets("1", 1, "+Inf", "1e300")), "count is negative, huge"},
		"infinite":         {says(ok200 + buckets("1", 1, "+Inf", "+Inf")), "count is negative, huge"},
		"words":            {says(ok200 + buckets("1", secret)), "text format"},
		"open quote":       {says(ok200 + `m_bucket{le="` + secret), "text format"},
		"no le":            {says(ok200 + "m_bucket{} 1"), "text format"},
		"negative bound":   {says(ok200 + buckets("-1", 1, "+Inf", 1)), "bound is negative"},
		"NaN bound":        {says(ok200 + buckets("NaN", 1, "+Inf", 1)), "bound is negative, or not a number"},
		"falling counts":   {says(ok200 + buckets("1", 9, "2", 5, "+Inf", 9)), "counts fall"},
		"no +Inf":          {says(ok200 + buckets("1", 1, "2", 1)), "needs a +Inf bucket"},
		"only +Inf":        {says(ok200 + buckets("+Inf", 1)), "at least one other"},
		"mixed layouts":    {says(ok200 + good + buckets("1", 500, "+Inf", 500)), "differ in their buckets"},
		"too many buckets": {says(ok200 + many.String()), "more than 256 buckets"},
		"long line":        {says(ok200 + buckets(strings.Repeat(secret, 3000), 1)), "longer than 16 KiB"},
		"huge latency": {func(w io.Writer, _ *http.Request) {
			total += 400
			_, _ = io.WriteString(w, ok200+buckets("1e5", 0, "1e300", total, "+Inf", total))
		}, "over an hour"},
	} {
		t.Run(name, func(t *testing.T) {
			story(t, allowing("shop"), func(w *world) {
				w.run(qosPod(1, "unit", "s"), c.serve)
				w.wantFailure(c.cause)
				if len(w.dialled) != 1 || w.dialled["192.0.2.1:80"] > 15 {
					w.Errorf("in a minute it dialled %v", w.dialled)
				}
			})
		})
	}
}

func TestTheRequest(t *testing.T) {
	story(t, allowing("shop"), func(w *world) {
		var got string
		w.listen("[2001:db8::1]:80", func(_ io.Writer, r *http.Request) { got = r.Method + " " + r.Host + r.RequestURI })
		pod := qosPod(1, "path", "/stats/prometheus?usedonly")
		pod.IP = "2001:db8::1"
		w.put(pod)
		if got != "GET [2001:db8::1]:80/stats/prometheus?usedonly" {
			w.Errorf("got %q", got)
		}
	})
}

func TestTheWindowWidensUntilItHasEnoughSamples(t *testing.T) {
	for _, c := range []struct {
		quantile       string
		samples        int
		interval, want time.Duration // 0 for no signal
	}{
		{"0.99", 200, time.Second, time.Second},
		{"0.99", 199, time.Second, 2 * time.Second},
		{"0.99", 7, time.Second, 29 * time.Second},
		{"0.99", 6, time.Second, 0},
		{"0.5", 6, time.Second, 4 * time.Second},
		{"0.999", 400, time.Second, 5 * time.Second},
		{"0.99", 200, 5 * time.Minute, 5 * time.Minute},
		{"0.99", 100, 5 * time.Minute, 0},
	} {
		settings := allowing("shop")
		settings.Interval = c.interval
		story(t, settings, func(w *world) {
			w.run(qosPod(1, "quantile", c.quantile), serving(c.samples, false))
			signal, health := w.after(100 * c.interval)
			if signal.Window != c.want || signal.Known == (health.Waiting == 1) || health.Failing > 0 {
				w.Errorf("%+v: got %+v and %+v", c, signal, health)
			}
		})
	}
}

func TestAServiceThatStallsGivesNoGoodNews(t *testing.T) {
	story(t, allowing("shop"), func(w *world) {
		w.run(qosPod(1), serving(400, false))
		w.after(time.Second)
		w.listen("192.0.2.1:80", says(ok200+buckets("0.01", 0, "0.02", 800, "0.1", 800, "+Inf", 800)))
		if signal, health := w.after(5 * time.Second); signal.Known || health.Waiting != 1 {
			w.Errorf("got %+v and %+v", signal, health)
		}
	})
}

func TestCounterResets(t *testing.T) {
	// After the reset the total is lower, or already higher.
	for _, samples := range []int{300, 4000} {
		story(t, allowing("shop"), func(w *world) {
			w.run(qosPod(1, "target", "1s"), serving(400, false))
			w.after(time.Second)
			w.listen("192.0.2.1:80", serving(samples, true))
			if signal, health := w.after(time.Second); signal.Age != time.Second || health.Failing > 0 {
				w.Errorf("across the reset: %+v and %+v", signal, health)
			}
			signal, _ := w.after(time.Second)
			if signal.Latency.Round(time.Microsecond) != 99200*time.Microsecond || signal.Window != time.Second {
				w.Errorf("after it: %+v", signal)
			}
		})
	}
}
