#!/bin/sh
# Makes the certificates of tests/lab/connect.rs. The keys protect nothing.
# It needs OpenSSL 3.0, which writes X.509 version 1 where there is no extension, as it does for MicroK8s.
set -eu
cd "$(dirname "$0")"
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
touch "$work/index"
cat > "$work/ca.conf" <<END
[ca]
default_ca = own
[own]
database = $work/index
new_certs_dir = $work
rand_serial = yes
unique_subject = no
default_md = sha256
policy = any
[any]
organizationName = optional
commonName = supplied
END

openssl genrsa -traditional -out rsa.key 2048
openssl ecparam -genkey -name prime256v1 -out p256.key
openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-521 -out p521.key

# sign NAME KEY ISSUER FROM UNTIL EXTENSION...
sign() {
    name=$1 key=$2 issuer=$3 from=$4 until=$5
    shift 5
    case $issuer in
        self) flags="-selfsign -keyfile $key.key" ;;
        ca) flags="-cert ca.crt -keyfile rsa.key" ;;
        ca-p521) flags="-cert ca-p521.crt -keyfile p521.key" ;;
    esac
    if [ $# -gt 0 ]; then
        printf '%s\n' "$@" > "$work/extensions"
        flags="$flags -extfile $work/extensions"
    fi
    openssl req -new -key "$key.key" -subj "/O=system:masters/CN=$name" -out "$work/request"
    # shellcheck disable=SC2086
    openssl ca -batch -notext -config "$work/ca.conf" $flags -in "$work/request" -out "$name.crt" \
        -startdate "${from}0101000000Z" -enddate "${until}0101000000Z"
}

authority=basicConstraints=critical,CA:TRUE
sign ca rsa self 2020 2120 $authority
sign ca-p521 p521 self 2020 2120 $authority
sign client-v1 rsa ca 2020 2120
sign client-p256 p256 ca 2020 2120 extendedKeyUsage=clientAuth
sign client-p521 p521 ca 2020 2120 extendedKeyUsage=clientAuth
sign signed p256 ca 2020 2120 subjectAltName=DNS:signed.test
sign p521 p521 ca-p521 2020 2120 subjectAltName=DNS:p521.test
sign self-signed p256 self 2020 2120 subjectAltName=DNS:self-signed.test $authority
sign expired p256 ca 2020 2021 subjectAltName=DNS:expired.test
sign early p256 ca 2119 2120 subjectAltName=DNS:early.test
sign for-clients p256 ca 2020 2120 subjectAltName=DNS:for-clients.test extendedKeyUsage=clientAuth
sign misnamed p256 ca 2020 2120 subjectAltName=DNS:other.test
