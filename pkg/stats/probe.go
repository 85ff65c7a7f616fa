package stats

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

// Probe tries the URL, the token and the bucket with a write that holds no point. It returns false
// without an error for a server on which even that might change something. Its error is free of the
// token. Do not call it beside [Influx.Run].
func (i *Influx) Probe(ctx context.Context) (writable bool, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, i.service.ServerURL()+"ping", nil)
	if err != nil {
		return false, err
	}
	pong, err := i.service.DoHTTPRequestWithResponse(request, nil)
	if err != nil {
		return false, errors.New(i.describe(err))
	}
	_ = pong.Body.Close() // Only the status matters.
	// InfluxDB 1 and 2 answer 204. InfluxDB 3 answers 200, and makes any database that a write names.
	if pong.StatusCode == http.StatusOK {
		if strings.HasPrefix(pong.Header.Get("Content-Type"), "text/html") {
			return false, fmt.Errorf("a ping was answered with a web page: %w", errNotInflux)
		}
		return false, nil
	}

	query := url.Values{"org": {i.options.Org}, "bucket": {i.options.Bucket}}
	refusal := i.service.DoPostRequest(ctx, i.service.ServerAPIURL()+"write?"+query.Encode(), http.NoBody, nil,
		func(answer *http.Response) error { return answer.Body.Close() })
	// Some versions turn down an empty body, but only after they have passed the token and the bucket.
	if refusal != nil && (refusal.StatusCode != http.StatusBadRequest || !strings.Contains(refusal.Message, "requires points")) {
		return false, errors.New(i.describe(refusal))
	}
	return true, nil
}
