package node

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"time"
)

// A credential is a certificate and its key, in PEM.
type credential struct{ certificate, key []byte }

// pki holds one node's certificates. All its servers share one, whose key also signs tokens.
type pki struct {
	authority              []byte
	server, admin, kubelet credential
}

func newPKI(nodeName string) (pki, error) {
	authorityKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return pki{}, err
	}
	authority := certificateTemplate("test-node-ca")
	authority.IsCA, authority.BasicConstraintsValid, authority.KeyUsage = true, true, x509.KeyUsageCertSign
	signed, err := x509.CreateCertificate(rand.Reader, authority, authority, authorityKey.Public(), authorityKey)
	if err != nil {
		return pki{}, err
	}

	serving := certificateTemplate("test-node")
	serving.DNSNames = []string{nodeName, "localhost", "kubernetes", "kubernetes.default", "kubernetes.default.svc"}
	for _, address := range []string{"127.0.0.1", apiServerIP, bridgeAddress, guestAddress} {
		serving.IPAddresses = append(serving.IPAddresses, net.ParseIP(address))
	}
	server, serverErr := issue(serving, authority, authorityKey)
	admin, adminErr := issue(certificateTemplate("admin", "system:masters"), authority, authorityKey)
	kubelet, kubeletErr := issue(certificateTemplate("system:node:"+nodeName, "system:nodes"), authority, authorityKey)
	return pki{encodePEM("CERTIFICATE", signed), server, admin, kubelet}, errors.Join(serverErr, adminErr, kubeletErr)
}

func certificateTemplate(user string, groups ...string) *x509.Certificate {
	const margin = 365 * 24 * time.Hour // a test may move the guest's clock either way
	return &x509.Certificate{
		Subject:   pkix.Name{CommonName: user, Organization: groups},
		NotBefore: time.Now().Add(-margin), NotAfter: time.Now().Add(margin),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
}

func issue(template, authority *x509.Certificate, authorityKey *ecdsa.PrivateKey) (credential, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return credential{}, err
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, authority, key.Public(), authorityKey)
	if err != nil {
		return credential{}, err
	}
	encodedKey, err := x509.MarshalECPrivateKey(key)
	return credential{encodePEM("CERTIFICATE", signed), encodePEM("EC PRIVATE KEY", encodedKey)}, err
}

func encodePEM(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}
