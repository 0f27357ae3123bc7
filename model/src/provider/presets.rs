//! What differs between providers, as data.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Api {
    Messages,
    Chat,
    Responses,
}

/// What a server does with a JSON Schema for the reply.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Schemas {
    /// It shows the schema to the model, and holds the reply to it.
    Shown,
    /// It only holds the reply to it.
    Enforced,
    /// All or most of its models take none.
    Refused,
}

#[derive(Clone, Copy, Debug)]
pub struct Preset {
    pub name: &'static str,
    pub api: Api,
    pub url: &'static str,
    /// The vendor's separate service outside mainland China, which has its own keys.
    pub url_abroad: Option<&'static str>,
    pub url_variables: &'static [&'static str],
    /// The vendor's own variables, best first.
    pub keys: &'static [&'static str],
    pub needs_key: bool,
    pub model: Option<&'static str>,
    /// Cautious, since the model is unknown. Too high only means that an overflow error comes
    /// first.
    pub context_tokens: u32,
    pub max_tokens: u32,
    /// Whether the server takes `stream_options`.
    pub asks_for_usage: bool,
    /// Whether a message with tool calls is refused without `reasoning_content`.
    pub needs_reasoning: bool,
    /// Whether a 429 about quota is only a limit for each minute.
    pub quota_is_throttle: bool,
    pub schemas: Schemas,
}

const COMPATIBLE: Preset = Preset {
    name: "openai-compatible",
    api: Api::Chat,
    url: OPENAI_URL,
    url_abroad: None,
    url_variables: &["OPENAI_BASE_URL"],
    keys: &["OPENAI_API_KEY"],
    needs_key: false,
    model: None,
    context_tokens: 128_000,
    max_tokens: 8192,
    asks_for_usage: true,
    needs_reasoning: false,
    quota_is_throttle: false,
    // vLLM and llama.cpp are among such servers.
    schemas: Schemas::Enforced,
};
pub(super) const OPENAI_URL: &str = "https://api.openai.com/v1";

const fn hosted(
    name: &'static str,
    url: &'static str,
    url_variables: &'static [&'static str],
    keys: &'static [&'static str],
) -> Preset {
    Preset {
        name,
        url,
        url_variables,
        keys,
        needs_key: true,
        schemas: Schemas::Shown,
        ..COMPATIBLE
    }
}

const fn local(name: &'static str, url: &'static str, context_tokens: u32) -> Preset {
    Preset {
        name,
        url,
        url_variables: &[],
        keys: &[],
        context_tokens,
        max_tokens: 4096,
        ..COMPATIBLE
    }
}

pub const PRESETS: [Preset; 11] = [
    Preset {
        api: Api::Messages,
        model: Some("claude-sonnet-5-6"),
        context_tokens: 200_000,
        max_tokens: 32_000,
        ..hosted(
            "anthropic",
            "https://api.anthropic.com",
            &["ANTHROPIC_BASE_URL"],
            &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
        )
    },
    Preset {
        api: Api::Responses,
        model: Some("gpt-6.2-sol"),
        context_tokens: 200_000,
        max_tokens: 32_000,
        ..hosted(
            "openai",
            OPENAI_URL,
            &["OPENAI_BASE_URL"],
            &["OPENAI_API_KEY"],
        )
    },
    COMPATIBLE,
    Preset {
        model: Some("deepseek-flash"),
        needs_reasoning: true,
        schemas: Schemas::Refused,
        ..hosted(
            "deepseek",
            "https://api.deepseek.com/v1",
            &["DEEPSEEK_BASE_URL"],
            &["DEEPSEEK_API_KEY"],
        )
    },
    Preset {
        quota_is_throttle: true,
        url_abroad: Some("https://dashscope-intl.aliyuncs.com/compatible-mode/v1"),
        schemas: Schemas::Refused,
        ..hosted(
            "qwen",
            "https://dashscope.aliyuncs.com/compatible-mode/v1",
            &["DASHSCOPE_BASE_URL"],
            &["DASHSCOPE_API_KEY"],
        )
    },
    Preset {
        needs_reasoning: true,
        url_abroad: Some("https://api.moonshot.ai/v1"),
        ..hosted(
            "kimi",
            "https://api.moonshot.cn/v1",
            &["MOONSHOT_BASE_URL"],
            &["MOONSHOT_API_KEY"],
        )
    },
    Preset {
        url_abroad: Some("https://api.z.ai/api/paas/v4"),
        schemas: Schemas::Refused,
        ..hosted(
            "glm",
            "https://open.bigmodel.cn/api/paas/v4",
            &["ZHIPUAI_BASE_URL", "ZAI_BASE_URL"],
            &["ZHIPUAI_API_KEY", "ZAI_API_KEY"],
        )
    },
    Preset {
        asks_for_usage: false,
        quota_is_throttle: true,
        ..hosted(
            "gemini",
            "https://generativelanguage.googleapis.com/v1beta/openai",
            &["GEMINI_BASE_URL"],
            &["GEMINI_API_KEY"],
        )
    },
    hosted(
        "openrouter",
        "https://openrouter.ai/api/v1",
        &["OPENROUTER_BASE_URL"],
        &["OPENROUTER_API_KEY"],
    ),
    // Ollama cuts a long prompt without saying so, so its guess must be low.
    local("ollama", "http://localhost:11434/v1", 4096),
    Preset {
        model: Some("default"),
        ..local("llama.cpp", "http://127.0.0.1:8080/v1", 32_000)
    },
];
