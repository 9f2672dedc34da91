package config

import "testing"

func TestALongValueIsSecretUnderAnyName(t *testing.T) {
	l := Launch{Env: map[string]string{"SESSION": "c2Vzc2lvbi/0b2tlbg", "MODE": "production", "DATA": "/var/lib/some/long/path"}}
	l.secrets = l.findSecrets()
	if !l.Leaks([]byte(`"as c2Vzc2lvbi/0b2tlbg"`)) || l.Leaks([]byte(`"production data in /var/lib/some/long/path"`)) {
		t.Errorf("the secrets are %q", l.secrets)
	}
}
