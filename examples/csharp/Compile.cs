// Compiles a kernel with NVRTC 13, which needs no GPU. NVRTC opens its builtins by name, and does not find them:
//     mcs Compile.cs && mono Compile.exe $LIB/libnvrtc.so.13
// loadstone's plan lists what to load first, so no list of libraries is kept by hand:
//     loadstone why $LIB/libnvrtc.so.13 --host mono --plan > plan.txt
//     mono Compile.exe $LIB/libnvrtc.so.13 plan.txt
using System;
using System.IO;
using System.Runtime.InteropServices;
using System.Text;

static class Compile
{
    const int Now = 2, Global = 0x100;

    [DllImport("libdl.so.2")] static extern IntPtr dlopen(string path, int flags);
    [DllImport("libnvrtc.so.13")] static extern int nvrtcCreateProgram(out IntPtr program, string source, string name, int count, IntPtr headers, IntPtr names);
    [DllImport("libnvrtc.so.13")] static extern int nvrtcCompileProgram(IntPtr program, int count, IntPtr options);
    [DllImport("libnvrtc.so.13")] static extern int nvrtcGetProgramLogSize(IntPtr program, out long size);
    [DllImport("libnvrtc.so.13")] static extern int nvrtcGetProgramLog(IntPtr program, StringBuilder log);

    static void Load(string path, int flags)
    {
        if (dlopen(path, flags) == IntPtr.Zero) throw new DllNotFoundException(path);
    }

    static int Main(string[] arguments)
    {
        foreach (var line in arguments.Length > 1 ? File.ReadAllLines(arguments[1]) : new string[0])
        {
            var step = line.Split(new[] { ' ' }, 3);
            if (step[0] == "preload") Load(step[2], Now | (step[1] == "global" ? Global : 0));
        }
        Load(arguments[0], Now);
        return CompileKernel();
    }

    // Apart from Main, as the runtime looks for a library when it compiles the method that calls it.
    static int CompileKernel()
    {
        nvrtcCreateProgram(out var program, "__global__ void k() {}", "k.cu", 0, IntPtr.Zero, IntPtr.Zero);
        var status = nvrtcCompileProgram(program, 0, IntPtr.Zero);
        nvrtcGetProgramLogSize(program, out var size);
        var log = new StringBuilder((int)size);
        nvrtcGetProgramLog(program, log);
        Console.WriteLine(status == 0 ? "compiled" : log.ToString());
        return status;
    }
}
