//! A page's `Content-Security-Policy`.

use difc_policy::{Browser, Prefix};
use http::HeaderValue;
use http::uri::Authority;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::guest_page::{AllowedTargets, GuestPage};
use crate::own_pages::report_address;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
/// A sandbox without scripts also stops `<meta>` from refreshing.
const SANDBOX: &str = "sandbox allow-same-origin allow-forms allow-downloads allow-popups allow-popups-to-escape-sandbox";
const SCRIPTS: &str = "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; object-src 'none'; form-action 'self'; base-uri 'self'; frame-ancestors 'self'";
const NOTHING: &str = "default-src 'none'; form-action 'none'; sandbox";

/// `release` is where the page's forms go that need their owner's agreement.
pub(super) fn for_page(
    page: &GuestPage<'_>,
    authority: &Authority,
    release: Option<&str>,
) -> HeaderValue {
    HeaderValue::try_from(spell(page, authority, release))
        .unwrap_or(HeaderValue::from_static(NOTHING))
}

fn spell(page: &GuestPage<'_>, authority: &Authority, release: Option<&str>) -> String {
    let report = report_address(page);
    if page.mode == Browser::Scripts {
        return format!("{SCRIPTS}; report-uri {report}");
    }
    let resources = sources(&page.resources(), authority);
    let mut forms = page.forms();
    if let (AllowedTargets::Only(prefixes), Some(release)) = (&mut forms, release) {
        let segments = release.split('/').skip(1).map(Into::into).collect();
        prefixes.push(Prefix {
            segments,
            is_open: true,
        });
    }
    let forms = Some(sources(&forms, authority)).filter(|forms| !forms.is_empty());
    let framing = if page.secrecy().is_empty() {
        ""
    } else {
        "; frame-ancestors 'none'"
    };
    [
        "default-src 'none'; style-src 'unsafe-inline'",
        &resources,
        "; img-src data:",
        &resources,
        "; font-src data:",
        &resources,
        "; media-src data:",
        &resources,
        "; form-action",
        forms.as_deref().unwrap_or(" 'none'"),
        "; base-uri 'none'",
        framing,
        "; ",
        SANDBOX,
        "; report-uri ",
        &report,
    ]
    .concat()
}

/// A list of sources, each with a space before it.
fn sources(allowed: &AllowedTargets, authority: &Authority) -> String {
    let authority = authority.as_str();
    let is_plain = authority
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b".-:".contains(&byte));
    let spell = |Prefix { segments, is_open }: &Prefix| {
        let mut path = String::new();
        for segment in segments {
            path.push('/');
            path.extend(utf8_percent_encode(segment, ESCAPED));
        }
        // A final slash makes a source a prefix, and with no path it is the whole origin.
        match (
            path.is_empty() || segments.iter().any(|segment| segment.contains('/')),
            is_open,
        ) {
            (true, true) if path.is_empty() => " 'self'".to_owned(),
            (true, _) => String::new(),
            (false, true) => [" ", authority, &path, " ", authority, &path, "/"].concat(),
            (false, false) => [" ", authority, &path].concat(),
        }
    };
    match allowed {
        AllowedTargets::Anywhere => " *".to_owned(),
        AllowedTargets::WholeOrigin => " 'self'".to_owned(),
        AllowedTargets::Only(prefixes) if is_plain => prefixes.iter().map(spell).collect(),
        AllowedTargets::Only(_) => String::new(),
    }
}
