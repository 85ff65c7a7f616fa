// Command webhook serves stand-ins for the webhooks that clusters commonly have. The tests of the rewrite run it on the
// node.
//
//	webhook ADDRESS CERTIFICATE KEY
//
// /autoscaler sets the first container's memory request to 300Mi and scales its limit to match, as the Vertical Pod
// Autoscaler does. /sidecar adds a container, /annotations replaces all annotations, /priority sets the class "urgent"
// and /opt-out the opt-out label. /limits is a validating webhook, which refuses a pod unless all its containers have
// limits.
package main

import (
	"encoding/json"
	"log"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// addition is one operation of a JSON patch.
type addition struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

func add(path string, value any) addition { return addition{"add", path, value} }

const sidecar = `{"name": "proxy", "image": "none", "resources": {"requests": {"cpu": "50m", "memory": "32Mi"}},
	"env": [{"name": "MEMORY", "valueFrom": {"resourceFieldRef": {"resource": "requests.memory", "divisor": "1Mi"}}}]}`

// patches holds, by webhook, those that are the same for every pod.
var patches = map[string][]addition{
	"sidecar":     {add("/spec/containers/-", json.RawMessage(sidecar))},
	"annotations": {add("/metadata/annotations", map[string]string{"injected": "true"})},
	"priority":    {add("/spec/priorityClassName", "urgent"), add("/spec/priority", 1000)},
	"opt-out":     {add("/metadata/labels/gleaner.dev~1reclaim", "false")},
}

// autoscale keeps the ratio of limit to request. If it sees no request, it takes the ratio to be 1.
func autoscale(pod *corev1.Pod) []addition {
	const recommended = 300 << 20
	seen := pod.Spec.Containers[0].Resources
	ratio := 1.0
	if !seen.Requests.Memory().IsZero() {
		ratio = seen.Limits.Memory().AsApproximateFloat64() / seen.Requests.Memory().AsApproximateFloat64()
	}
	return []addition{
		add("/spec/containers/0/resources/requests/memory", resource.NewQuantity(recommended, resource.BinarySI)),
		add("/spec/containers/0/resources/limits/memory", resource.NewQuantity(int64(recommended*ratio), resource.BinarySI)),
	}
}

func answer(w http.ResponseWriter, request *http.Request) error {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(request.Body).Decode(&review); err != nil {
		return err
	}
	var pod corev1.Pod
	if err := json.Unmarshal(review.Request.Object.Raw, &pod); err != nil {
		return err
	}
	name := strings.TrimPrefix(request.URL.Path, "/")
	patch := patches[name]
	if name == "autoscaler" {
		patch = autoscale(&pod)
	}
	encoded, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	review.Response = &admissionv1.AdmissionResponse{
		UID: review.Request.UID, Allowed: true, Patch: encoded, PatchType: new(admissionv1.PatchTypeJSONPatch),
	}
	if name == "limits" {
		unlimited := func(c corev1.Container) bool { return c.Resources.Limits.Memory().IsZero() }
		allowed := !slices.ContainsFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), unlimited)
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: allowed}
	}
	return json.NewEncoder(w).Encode(review)
}

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: webhook ADDRESS CERTIFICATE KEY")
	}
	server := &http.Server{Addr: os.Args[1], ReadHeaderTimeout: time.Minute}
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if err := answer(w, request); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		}
	})
	log.Fatal(server.ListenAndServeTLS(os.Args[2], os.Args[3]))
}
