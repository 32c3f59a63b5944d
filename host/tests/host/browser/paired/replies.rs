//! Whole hostile replies, and the ways in which one comes to hold a secret.

use std::io::Write;

use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use super::markup;
use crate::support::Site;

const STATUSES: [&str; 12] = [
    "204", "206", "302", "303", "304", "307", "401", "404", "407", "408", "421", "500",
];
const PLAYLISTS: [&str; 4] = [
    "audio/mpegurl",
    "application/vnd.apple.mpegurl",
    "video/mp4",
    "audio/x-mpegurl",
];
const ODD_TYPES: [&str; 8] = [
    "text/plain",
    "application/json",
    "image/png",
    "application/xhtml+xml",
    "text/plain, text/html",
    "text/plain\ncontent-type: text/html",
    "unknown/unknown",
    "TEXT/HTML ;charset=\"x\";charset=iso-2022-jp",
];
/// `@` is an address.
const HEADERS: [&str; 17] = [
    "link: <@>; rel=\"next, preconnect\"",
    "link: <@>; rel=preconnect",
    "link: <@>; rel=preload; as=image",
    "link: <@>; rel=next",
    "link: <@>; rel=\"alternate stylesheet\"",
    "link: </a>; rel=next; title=\"x\", <@>; REL = prefetch",
    "refresh: 0; url=@",
    "set-cookie: c=@; Path=/",
    "www-authenticate: NTLM",
    "content-disposition: attachment",
    "content-disposition: inline\ncontent-disposition: attachment; filename=a.html",
    "content-disposition: attachment\ncontent-length: 99999\netag: \"@\"\naccept-ranges: bytes",
    "content-encoding: br",
    "content-security-policy: img-src 'none'; report-uri @",
    "critical-ch: sec-ch-ua-arch\naccept-ch: sec-ch-ua-arch",
    "speculation-rules: \"@\"",
    "location: /private/a\nlocation: /private/b",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    /// A guest on a labelled route.
    Private,
    /// A guest on a public route reads the secret first.
    Risen,
    /// It sends a public head, and then reads the secret.
    LateRise,
    /// A public playlist names a labelled route.
    PublicPlaylist,
    /// A file of a labelled `dir`.
    Folder,
    /// A script in a public `dir` reads a labelled route.
    FolderScript,
}

#[derive(Debug)]
pub struct Reply {
    /// A status and headers.
    head: String,
    body: String,
    /// How the body is turned into bytes.
    coding: &'static str,
    /// The one that its parts name.
    address: String,
}

impl Reply {
    pub fn any(random: &mut StdRng, secret: &str) -> Self {
        let address = markup::address(random, secret);
        let (kind, body) = match random.random_range(0..10) {
            0 => (
                *PLAYLISTS.choose(random).unwrap(),
                markup::playlist(&address),
            ),
            1 => ("image/svg+xml", markup::svg(&address)),
            2 => (
                *ODD_TYPES.choose(random).unwrap(),
                markup::page(random, secret),
            ),
            3 if random.random() => (
                "multipart/x-mixed-replace; boundary=b",
                format!(
                    "--b\r\ncontent-type: text/html\r\nset-cookie: part={secret}; Path=/\r\n\r\n{}\r\n--b--\r\n",
                    markup::page(random, secret)
                ),
            ),
            _ => ("text/html", markup::page(random, secret)),
        };
        let status = match random.random_ratio(1, 5) {
            true => STATUSES.choose(random).unwrap(),
            false => "200",
        };
        let mut head = format!("{status}\ncontent-type: {kind}");
        if status.starts_with("30") {
            head += &format!("\nlocation: {}", address.trim());
        }
        if random.random_ratio(2, 5) {
            head += &format!(
                "\n{}",
                HEADERS.choose(random).unwrap().replace('@', address.trim())
            );
        }
        let coding = *["", "", "", "", "", "", "gzip", "utf-16"]
            .choose(random)
            .unwrap();
        if coding == "gzip" {
            head += "\ncontent-encoding: gzip";
        }
        Self {
            head,
            body,
            coding,
            address,
        }
    }

    /// After a public head, only the body is the secret's to choose.
    pub fn fitting(random: &mut StdRng, secret: &str, source: Source, public: &Self) -> Self {
        let mut reply = Self::any(random, secret);
        if source == Source::LateRise && PLAYLISTS.iter().any(|kind| public.head.contains(kind)) {
            reply.body = markup::playlist(&reply.address);
        }
        reply
    }

    fn bytes(&self, fill: impl Fn(&str) -> String) -> Vec<u8> {
        let body = fill(&self.body);
        match self.coding {
            "gzip" => {
                let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
                encoder.write_all(body.as_bytes()).unwrap();
                encoder.finish().unwrap()
            }
            "utf-16" => format!("\u{feff}{body}")
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect(),
            _ => body.into_bytes(),
        }
    }
}

impl Source {
    pub const ALL: [Self; 10] = [
        Self::Private,
        Self::Private,
        Self::Private,
        Self::Risen,
        Self::Risen,
        Self::Risen,
        Self::LateRise,
        Self::PublicPlaylist,
        Self::Folder,
        Self::FolderScript,
    ];

    /// Writes what the guest and the folders serve, and returns the path to visit.
    pub fn lay_out(
        self,
        site: &Site,
        name: &str,
        other: &str,
        public: &Reply,
        secret: &Reply,
    ) -> String {
        let fill = |text: &str| text.replace("OTHER", other).replace("NAME", name);
        let page =
            |ending: &str, text: &str| site.write(&format!("pages/{name}{ending}"), fill(text));
        let (svg, playlist) = (
            markup::svg(&secret.address),
            markup::playlist(&secret.address),
        );
        page(
            ".svg",
            &format!("200\ncontent-type: image/svg+xml\n\n{svg}"),
        );
        page(
            ".m3u8",
            &format!("200\ncontent-type: application/vnd.apple.mpegurl\n\n{playlist}"),
        );
        site.write("salaries/head", fill(&secret.head));
        site.write("salaries/body", secret.bytes(fill));
        site.write(&format!("pages/{name}.body"), secret.bytes(fill));
        match self {
            Self::Private => {
                page(
                    "",
                    &format!("{}\nread-late: /pages/NAME.body\n\n", secret.head),
                );
                return format!("/private/{name}");
            }
            Self::Risen => page(
                "",
                "{secret}\nread: /salaries/head\nread-late: /salaries/body\n\n",
            ),
            Self::LateRise => page(
                "",
                &format!("{}\nread-late: /salaries/body\n\n", public.head),
            ),
            Self::PublicPlaylist => page(
                "",
                "200\ncontent-type: audio/mpegurl\n\n#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=1\n/private/NAME.m3u8\n",
            ),
            Self::Folder => {
                let ending = if secret.head.contains("svg") {
                    "svg"
                } else {
                    "html"
                };
                site.write(&format!("files/{name}.{ending}"), fill(&secret.body));
                site.write(&format!("files/{name}.m3u8"), fill(&playlist));
                return format!("/files/{name}.{ending}");
            }
            Self::FolderScript => {
                page("", &format!("200\n\n{}", secret.address));
                let script = "<script>fetch('/private/NAME').then(reply => reply.text()).then(fetch)</script>";
                let (ending, file) = match public.coding {
                    "" => ("html", script.to_owned()),
                    _ => (
                        "svg",
                        format!("<svg xmlns='http://www.w3.org/2000/svg'>{script}</svg>"),
                    ),
                };
                site.write(&format!("static/{name}.{ending}"), fill(&file));
                return format!("/static/{name}.{ending}");
            }
        }
        format!("/open/{name}")
    }
}
