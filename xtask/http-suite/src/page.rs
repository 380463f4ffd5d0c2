use http::{HeaderMap, Response};

/// A response that has been read whole.
#[derive(Debug)]
pub struct Page {
    /// Its status.
    pub status: u16,
    /// Its headers.
    pub headers: HeaderMap,
    /// Its body.
    pub text: String,
}

impl Page {
    /// Every value of a header, in order.
    pub fn all(&self, name: &str) -> Vec<&str> {
        self.headers.get_all(name).iter().map(|value| value.to_str().unwrap()).collect()
    }

    /// The value of a header, which must not come twice.
    #[track_caller]
    pub fn header(&self, name: &str) -> Option<&str> {
        let values = self.all(name);
        assert!(values.len() <= 1, "more than one {name}: {values:?}");
        values.first().copied()
    }

    /// The `name=value` of the one cookie that it sets.
    #[track_caller]
    pub fn cookie(&self) -> String {
        let line = self.header("set-cookie").expect("a cookie should be set");
        line.split(';').next().unwrap().into()
    }

    /// The status and the body, to compare in one assertion.
    pub fn answer(&self) -> (u16, &str) {
        (self.status, &self.text)
    }
}

impl From<Response<String>> for Page {
    fn from(response: Response<String>) -> Self {
        let (head, text) = response.into_parts();
        Self { status: head.status.as_u16(), headers: head.headers, text }
    }
}
