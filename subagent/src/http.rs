//! The HTTP client, and whom it trusts.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use reqwest::Client;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::CryptoProvider;
use rustls::crypto::ring::kx_group;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{DigitallySignedStruct, RootCertStore, SignatureScheme};
use task_core::locked;

pub(crate) const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// The process's one client, made when first needed. It follows no redirect, since a key goes only where it was sent.
#[derive(Default)]
pub(crate) struct Http(Mutex<Option<Client>>);

impl Http {
    pub(crate) fn client(&self) -> Result<Client, String> {
        let mut cached = locked(&self.0);
        if let Some(client) = &*cached {
            return Ok(client.clone());
        }
        let build = || -> Result<Client, Box<dyn std::error::Error>> {
            let provider = cryptography();
            let roots = Arc::new(RootCertStore { roots: webpki_roots::TLS_SERVER_ROOTS.to_vec() });
            let public = WebPkiServerVerifier::builder_with_provider(roots, provider.clone()).build()?;
            let verifier = Arc::new(Verifier { public, system: OnceLock::new() });
            let builder =
                rustls::ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
            let tls = builder.dangerous().with_custom_certificate_verifier(verifier).with_no_client_auth();
            let builder = Client::builder().tls_backend_preconfigured(tls).redirect(reqwest::redirect::Policy::none());
            Ok(builder
                .connect_timeout(CONNECT_TIMEOUT)
                .user_agent(concat!("dawnboard/", env!("CARGO_PKG_VERSION")))
                .build()?)
        };
        Ok(cached.insert(build().map_err(|error| format!("cannot set up HTTP: {error}"))?).clone())
    }
}

/// Tries the built-in public roots, and loads the system's only if those fail, as behind a company's proxy.
/// Loading them takes longer than all the rest of a subagent's start.
#[derive(Debug)]
struct Verifier {
    public: Arc<WebPkiServerVerifier>,
    system: OnceLock<Option<Arc<WebPkiServerVerifier>>>,
}

#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but it builds with a C compiler alone")]
fn cryptography() -> Arc<CryptoProvider> {
    // Only the first gets a key made for it. Ring would put P-384 there, which is slower than all the rest of a start.
    let kx_groups = vec![kx_group::X25519, kx_group::SECP256R1, kx_group::SECP384R1];
    CryptoProvider { kx_groups, ..rustls::crypto::ring::default_provider() }.into()
}

fn system_verifier() -> Option<Arc<WebPkiServerVerifier>> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    WebPkiServerVerifier::builder_with_provider(roots.into(), cryptography()).build().ok()
}

type Signed = Result<HandshakeSignatureValid, rustls::Error>;

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        self.public.verify_server_cert(leaf, chain, name, ocsp, now).or_else(|error| {
            self.system
                .get_or_init(system_verifier)
                .as_ref()
                .ok_or(error)?
                .verify_server_cert(leaf, chain, name, ocsp, now)
        })
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        cert: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Signed {
        self.public.verify_tls12_signature(message, cert, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        cert: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Signed {
        self.public.verify_tls13_signature(message, cert, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.public.supported_verify_schemes()
    }
}
