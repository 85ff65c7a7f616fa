package stats

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	influxhttp "github.com/influxdata/influxdb-client-go/v2/api/http"
)

// maxAnswer is the most that is read of an answer's headers, and of its body, in bytes.
const maxAnswer = 32 << 10

var errNotInflux = errors.New("check the URL, and that no proxy puts a login page in the way")

// checkedClient stands between InfluxDB's library and the network. The library would read a body of
// any size, and take any 2xx for a write.
type checkedClient struct{ client *http.Client }

func newHTTPClient() *http.Client {
	return &http.Client{
		Timeout: requestTimeout,
		Transport: &http.Transport{
			Proxy:                  http.ProxyFromEnvironment,
			ForceAttemptHTTP2:      true,
			MaxResponseHeaderBytes: maxAnswer,
			// A connection that is being made outlives the request that wanted it.
			DialContext:         (&net.Dialer{Timeout: requestTimeout}).DialContext,
			TLSHandshakeTimeout: requestTimeout,
			IdleConnTimeout:     maxRetryDelay,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error {
			return http.ErrUseLastResponse // Following one would turn the write into a GET that "succeeds".
		},
	}
}

func (c checkedClient) Do(request *http.Request) (*http.Response, error) {
	answer, err := c.client.Do(request)
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(io.LimitReader(answer.Body, maxAnswer))
	_ = answer.Body.Close() // It only ends the reading.
	if err != nil {
		return nil, err
	}
	if request.Method == http.MethodPost && answer.StatusCode/100 == 2 && answer.StatusCode != http.StatusNoContent {
		status := answer.StatusCode
		return nil, fmt.Errorf("a write was answered with %d, and InfluxDB answers 204: %w", status, errNotInflux)
	}
	if len(body) == maxAnswer {
		answer.Header.Del("Content-Type") // JSON that is cut short still names the cause, as text.
	}
	answer.Body = io.NopCloser(bytes.NewReader(body))
	return answer, nil
}

// Probe tries the URL, the token and the bucket with a write that holds no point. It returns false
// without an error for a server on which even that might change something. Its error is free of the
// token. Do not call it beside [Influx.Run].
func (i *Influx) Probe(ctx context.Context) (writable bool, err error) {
	err = i.connect()
	if err != nil || i.to.url == "" {
		return false, cmp.Or(err, errors.New("no URL is set"))
	}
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

	query := url.Values{"org": {i.to.org}, "bucket": {i.to.bucket}}
	refusal := i.service.DoPostRequest(ctx, i.service.ServerAPIURL()+"write?"+query.Encode(), http.NoBody, nil,
		func(answer *http.Response) error { return answer.Body.Close() })
	if refusal == nil || refusesEmptyBody(refusal) {
		return true, nil
	}
	return false, errors.New(i.describe(refusal))
}

// refusesEmptyBody is true of versions that turn down a write without points. They have passed the token and the
// bucket by then.
func refusesEmptyBody(answer *influxhttp.Error) bool {
	return answer.StatusCode == http.StatusBadRequest && strings.Contains(answer.Message, "requires points")
}
