// Package webhook serves the hub's refusals on loopback, and registers them with an API server on the same machine.
package webhook

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"

	"github.com/ztpflow/ztpflow/internal/sim/kinds"
	"github.com/ztpflow/ztpflow/internal/sim/refusals"
)

const (
	configurationName = "ztpsim"
	probeLabel        = "ztpsim.ztpflow.io/probe"
	probeRefusal      = "the sandbox's webhooks are in force"
	timeout           = 30 * time.Second
)

// Server is a registered webhook server.
type Server struct {
	http   *http.Server
	client kubernetes.Interface
}

// Start returns once the API server calls the webhooks.
func Start(ctx context.Context, config *rest.Config) (*Server, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	listener, authority, err := listen()
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	configuration := &registrationv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: configurationName}}
	for _, hook := range append(refusals.Webhooks(client), probe) {
		mux.Handle("POST /"+hook.Name, handler(hook))
		configuration.Webhooks = append(configuration.Webhooks, registration(hook, "https://"+listener.Addr().String(), authority))
	}
	s := &Server{client: client, http: &http.Server{Handler: mux, ReadHeaderTimeout: timeout, ErrorLog: log.New(io.Discard, "", 0)}}
	go func() { _ = s.http.Serve(listener) }() // It ends with Close, and writes fail aloud if it ends sooner.

	if err := s.register(ctx, configuration); err != nil {
		return nil, errors.Join(fmt.Errorf("register the hub's webhooks: %w", err), s.Close())
	}
	return s, nil
}

func listen() (listener net.Listener, authority []byte, err error) {
	authority, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	if err != nil {
		return nil, nil, err
	}
	pair, err := tls.X509KeyPair(authority, key)
	if err != nil {
		return nil, nil, err
	}
	config := &tls.Config{Certificates: []tls.Certificate{pair}, NextProtos: []string{"h2", "http/1.1"}}
	listener, err = tls.Listen("tcp", "127.0.0.1:0", config)
	return listener, authority, err
}

// probe refuses a dry run of a Namespace with its label, which shows that the API server has read the registration.
var probe = refusals.Webhook{Name: "probe.ztpsim.ztpflow.io", Kind: kinds.Namespace, Check: refuseProbe}

func refuseProbe(context.Context, refusals.Write) *metav1.Status {
	return &apierrors.NewBadRequest(probeRefusal).ErrStatus
}

func registration(hook refusals.Webhook, url string, authority []byte) registrationv1.ValidatingWebhook {
	webhook := registrationv1.ValidatingWebhook{
		Name:         hook.Name,
		ClientConfig: registrationv1.WebhookClientConfig{URL: new(url + "/" + hook.Name), CABundle: authority},
		Rules: []registrationv1.RuleWithOperations{{
			Operations: []registrationv1.OperationType{registrationv1.Create, registrationv1.Update, registrationv1.Delete},
			Rule: registrationv1.Rule{
				APIGroups: []string{hook.Kind.Group}, APIVersions: []string{hook.Kind.Version}, Resources: []string{hook.Kind.Plural},
			},
		}},
		SideEffects:             new(registrationv1.SideEffectClassNone),
		TimeoutSeconds:          new(int32(timeout.Seconds())),
		AdmissionReviewVersions: []string{"v1"},
	}
	if hook.Name == probe.Name {
		webhook.ObjectSelector = &metav1.LabelSelector{MatchLabels: map[string]string{probeLabel: ""}}
	}
	return webhook
}

func (s *Server) register(ctx context.Context, configuration *registrationv1.ValidatingWebhookConfiguration) error {
	// One that a killed sandbox left behind would fail every write.
	if err := s.unregister(ctx); err != nil {
		return err
	}
	configurations := s.client.AdmissionregistrationV1().ValidatingWebhookConfigurations()
	if _, err := configurations.Create(ctx, configuration, metav1.CreateOptions{}); err != nil {
		return err
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "probe-", Labels: map[string]string{probeLabel: ""}}}
	var answer error
	err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, timeout, true, func(ctx context.Context) (bool, error) {
		_, answer = s.client.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return answer != nil && strings.Contains(answer.Error(), probeRefusal), nil
	})
	if err != nil {
		return fmt.Errorf("the API server must run on this machine, to call them on loopback: %w", errors.Join(err, answer))
	}
	return nil
}

func (s *Server) unregister(ctx context.Context) error {
	err := s.client.AdmissionregistrationV1().ValidatingWebhookConfigurations().Delete(ctx, configurationName, metav1.DeleteOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// Close withdraws the registration, and stops serving.
func (s *Server) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	return errors.Join(s.unregister(ctx), s.http.Close())
}

func handler(hook refusals.Webhook) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil || review.Request == nil {
			http.Error(w, "the body is not an AdmissionReview", http.StatusBadRequest)
			return
		}
		write := refusals.Write{Old: decode(review.Request.OldObject), New: decode(review.Request.Object)}
		if write == (refusals.Write{}) {
			http.Error(w, "the AdmissionReview has no object", http.StatusBadRequest)
			return
		}
		status := hook.Check(r.Context(), write)
		response := &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: status == nil, Result: status}
		review.Request, review.Response = nil, response
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(review) // The API server fails the write if the answer does not reach it.
	}
}

func decode(raw runtime.RawExtension) *unstructured.Unstructured {
	o := &unstructured.Unstructured{}
	if o.UnmarshalJSON(raw.Raw) != nil {
		return nil
	}
	return o
}
