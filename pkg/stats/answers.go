package stats

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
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
			Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, MaxResponseHeaderBytes: maxAnswer,
			// A connection that is being made outlives the request that wanted it.
			DialContext: (&net.Dialer{Timeout: requestTimeout}).DialContext, TLSHandshakeTimeout: requestTimeout,
			IdleConnTimeout: maxRetryDelay,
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
		return nil, fmt.Errorf("a write was answered with %d, and InfluxDB answers 204: %w", answer.StatusCode, errNotInflux)
	}
	if len(body) == maxAnswer {
		answer.Header.Del("Content-Type") // JSON that is cut short still names the cause, as text.
	}
	answer.Body = io.NopCloser(bytes.NewReader(body))
	return answer, nil
}
