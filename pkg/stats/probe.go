package stats

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
)

// Probe is what [Influx.Probe] found out.
type Probe struct {
	// Version is empty if the server does not say.
	Version string
	// Writable is false if the right to write could not be tried without changing something.
	Writable bool
}

// Probe tries the URL, the token and the bucket with a write that holds no point. Its error is free
// of the token. Do not call it beside [Influx.Run].
func (i *Influx) Probe(ctx context.Context) (Probe, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, i.service.ServerURL()+"ping", nil)
	if err != nil {
		return Probe{}, err
	}
	pong, err := i.service.DoHTTPRequestWithResponse(request, nil)
	if err != nil {
		return Probe{}, errors.New(i.describe(err))
	}
	_ = pong.Body.Close() // Only the headers matter.
	probe := Probe{Version: pong.Header.Get("X-Influxdb-Version")}
	// InfluxDB 1 and 2 answer 204. InfluxDB 3 answers 200, and makes any database that a write names.
	if pong.StatusCode == http.StatusOK {
		return probe, nil
	}

	query := url.Values{"org": {i.options.Org}, "bucket": {i.options.Bucket}}
	refusal := i.service.DoPostRequest(ctx, i.service.ServerAPIURL()+"write?"+query.Encode(), http.NoBody, nil,
		func(answer *http.Response) error { return answer.Body.Close() })
	// Some versions turn down an empty body, but only after they have passed the token and the bucket.
	if refusal != nil && (refusal.StatusCode != http.StatusBadRequest || !strings.Contains(refusal.Message, "requires points")) {
		return probe, errors.New(i.describe(refusal))
	}
	probe.Writable = true
	return probe, nil
}
